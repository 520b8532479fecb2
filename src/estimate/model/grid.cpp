#include "estimate/model/grid.hpp"

#include <algorithm>
#include <cmath>

namespace truewatt {
namespace {

constexpr double kSameMoment = 1e-9;
/// A lag has forgotten all but 2% after this many time constants.
constexpr double kLagMemory = 4;

struct Cut {
  double time = 0;
  int opens = -1;  // readings whose window starts or ends here
  int closes = -1;
  bool fresh = false;
};

class GridBuilder {
 public:
  GridBuilder(const Readings& readings, const SensorModel& model, const Timeline& timeline, const Levels& levels,
              ShownLevels shown)
      : readings_(readings),
        model_(model),
        delay_(model.delay_s),
        timeline_(timeline),
        levels_(levels),
        shown_(shown),
        entry_(levels.count(), 0) {
    const double spacing = readings.spacing_s;
    grid_.longest_cell_s = std::max(spacing / 3, std::min(1.5 * spacing, 0.015));
    if (readings.counter) return;
    grid_.lag_s = model.lag_s;
    grid_.window_s = model.window_s;
    if (model.width_s() == 0) {  // no sensor takes a sample in no time
      grid_.window_s = std::min(1e-3, spacing);
      delay_ -= grid_.window_s / 2;
    }
  }

  Grid build(Interval cover) && {
    const std::vector<Cut> cuts = find_cuts(cover);
    grid_.slot_of_reading.assign(readings_.all.size(), 0);
    grid_.cells.reserve(2 * cuts.size());
    segment_ = timeline_.segment_at(cuts.front().time);
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) fill_between(cuts[i], cuts[i + 1], cuts.back().time);
    return std::move(grid_);
  }

 private:
  [[nodiscard]] double end_of(std::size_t reading) const { return readings_.all[reading].time - delay_; }

  [[nodiscard]] std::vector<Cut> find_cuts(Interval cover) const {
    const auto by_time = [](const Cut& a, const Cut& b) { return a.time < b.time; };
    const int count = static_cast<int>(readings_.all.size());
    const double lead = std::max(grid_.window_s, grid_.longest_cell_s);
    cover = {std::min(cover.start, end_of(0) - lead), std::max(cover.end, end_of(count - 1))};
    std::vector<Cut> cuts{{cover.start}, {cover.end}};
    const auto merge_in = [&](const auto& add) {
      const auto sorted = static_cast<std::ptrdiff_t>(cuts.size());
      add();
      std::inplace_merge(cuts.begin(), cuts.begin() + sorted, cuts.end(), by_time);
    };
    const auto before_each_reading = [&](double ahead, bool opens, bool closes) {
      merge_in([&] {
        for (int k = 0; k < count; ++k) {
          if (end_of(k) - ahead >= cover.start) cuts.push_back({end_of(k) - ahead, opens ? k : -1, closes ? k : -1});
        }
      });
    };
    before_each_reading(0, false, true);
    if (grid_.window_s > 0) before_each_reading(grid_.window_s, true, false);
    if (grid_.lag_s > 0 && kLagMemory * grid_.lag_s < grid_.longest_cell_s) {
      before_each_reading(kLagMemory * grid_.lag_s, false, false);
    }
    if (grid_.lag_s > 0 && grid_.window_s > 0 && grid_.lag_s < 2 * grid_.longest_cell_s) {
      // With both terms a cell weights its parts evenly, so it must be short where the lag matters.
      for (const double lags : {0.4, 1.0, 2.0}) {
        before_each_reading(lags * grid_.lag_s, false, false);
        before_each_reading(grid_.window_s + lags * grid_.lag_s, false, false);
      }
    }
    merge_in([&] { add_long_segments(cover, cuts); });
    return without_twins(cuts);
  }

  void add_long_segments(Interval cover, std::vector<Cut>& cuts) const {
    const auto is_long = [&](std::size_t s) {
      return timeline_.segment_end(s) - timeline_.segments[s].start >= grid_.longest_cell_s;
    };
    for (std::size_t s = timeline_.segment_at(cover.start) + 1, last = timeline_.segment_at(cover.end); s <= last;
         ++s) {
      if (is_long(s) || is_long(s - 1)) cuts.push_back({.time = timeline_.segments[s].start, .fresh = true});
    }
  }

  static std::vector<Cut> without_twins(const std::vector<Cut>& cuts) {
    std::vector<Cut> distinct;
    distinct.reserve(cuts.size());
    for (const Cut& cut : cuts) {
      if (distinct.empty() || cut.time - distinct.back().time > kSameMoment) {
        distinct.push_back(cut);
      } else {
        Cut& twin = distinct.back();
        twin = {twin.time, std::max(twin.opens, cut.opens), std::max(twin.closes, cut.closes), twin.fresh || cut.fresh};
      }
    }
    return distinct;
  }

  void fill_between(const Cut& from, const Cut& to, double grid_end) {
    constexpr double kMostParts = 12;
    const double length = to.time - from.time;
    const int parts = static_cast<int>(std::clamp(std::ceil(length / grid_.longest_cell_s - 0.1), 1.0, kMostParts));
    const int opens = from.opens >= 0 ? take_slot(from.opens) : -1;
    for (int part = 0; part < parts; ++part) {
      const bool last = part + 1 == parts;
      Cell cell{.time = {from.time + length * part / parts, last ? to.time : from.time + length * (part + 1) / parts},
                .opens = part == 0 ? opens : -1,
                .reading = last ? to.closes : -1,
                .fresh = part == 0 && from.fresh};
      set_response(cell);
      set_visibility(cell, grid_end);
      set_shares(cell);
      grid_.cells.push_back(cell);
    }
    if (to.closes >= 0) {
      if (grid_.window_s > 0) free_slots_.push_back(grid_.slot_of_reading[to.closes]);
      next_reading_ = static_cast<std::size_t>(to.closes) + 1;
    }
  }

  int take_slot(int reading) {
    if (free_slots_.empty()) free_slots_.push_back(grid_.slots++);
    grid_.slot_of_reading[reading] = free_slots_.back();
    free_slots_.pop_back();
    return grid_.slot_of_reading[reading];
  }

  /// The readings tell, unless a region starts or ends between them.
  [[nodiscard]] bool falls_at(double time) const {
    const auto& all = readings_.all;
    if (next_reading_ == 0 || next_reading_ == all.size()) return false;
    const double before_w = all[next_reading_ - 1].value;
    if (shown_.watts.empty() || timeline_.changes_in({end_of(next_reading_ - 1), end_of(next_reading_)}) == 0)
      return all[next_reading_].value < before_w;
    const Levels::Use& use = levels_.of_label[timeline_.segments[timeline_.segment_at(time)].label];
    return shown_.base_w + use.weight * shown_.watts[use.level] < before_w;
  }

  void set_response(Cell& cell) const {
    const double length = cell.time.length();
    if (readings_.counter) {
      cell.to_state = length;
      cell.after_break = cell.reading >= 0 && readings_.all[cell.reading].after_break;
      return;
    }
    if (grid_.lag_s > 0) {
      cell.lag_s = model_.lag_while(falls_at(cell.time.start + length / 2));
      cell.to_state = -std::expm1(-length / cell.lag_s);
      cell.transition = 1 - cell.to_state;
    }
    if (grid_.window_s > 0) {
      cell.state_to_sum = grid_.lag_s * cell.to_state / grid_.window_s;
      cell.to_sum = length / grid_.window_s - cell.state_to_sum;
    }
  }

  void set_visibility(Cell& cell, double grid_end) const {
    const double previous = next_reading_ > 0     ? end_of(next_reading_ - 1)
                            : grid_.cells.empty() ? cell.time.start
                                                  : grid_.cells.front().time.start;
    const bool past_readings = next_reading_ == readings_.all.size();
    const double next = past_readings ? grid_end : end_of(next_reading_);
    const double wait = next - previous;
    const bool is_gap = wait > readings_.longest_wait_s();
    if (readings_.counter) {
      if (is_gap) cell.gap_s = wait;
      return;
    }
    const double memory = grid_.window_s + kLagMemory * grid_.lag_s;
    if (!past_readings && next - cell.time.start <= memory + kSameMoment) return;
    // Readings cannot show how long power holds a value, if that is less than their spacing. Allow for the longest.
    cell.unseen = std::max(1.0, std::max(wait, readings_.spacing_s) / 2 / (grid_.window_s + 2 * grid_.lag_s));
    if (is_gap) cell.gap_s = wait;
  }

  void set_shares(Cell& cell) {
    while (timeline_.segment_end(segment_) <= cell.time.start) ++segment_;
    cell.first_segment = segment_;
    cell.first_share = grid_.shares.size();
    CellWeights weights(grid_, cell);
    for (;; ++segment_) {
      const double end = timeline_.segment_end(segment_);
      const auto part = weights.until(std::min(end, cell.time.end));
      const int label = timeline_.segments[segment_].label;
      const bool busy = timeline_.labels[label].busy;
      cell.busy_share += busy ? part.weight : 0;
      (busy ? cell.busy_exposure : cell.rest_exposure) += part.exposure;

      const Levels::Use& use = levels_.of_label[label];
      std::size_t& entry = entry_[use.level];
      if (entry < cell.first_share || entry >= grid_.shares.size() || grid_.shares[entry].level != use.level) {
        entry = grid_.shares.size();
        grid_.shares.push_back({use.level, 0});
      }
      grid_.shares[entry].weight += part.weight * use.weight;
      if (end >= cell.time.end) break;
    }
    cell.last_share = grid_.shares.size();
  }

  const Readings& readings_;
  const SensorModel& model_;
  double delay_;
  const Timeline& timeline_;
  const Levels& levels_;
  ShownLevels shown_;
  std::vector<std::size_t> entry_;  // per level, its latest entry in the shares
  std::vector<int> free_slots_;
  std::size_t segment_ = 0;
  std::size_t next_reading_ = 0;
  Grid grid_;
};

}  // namespace

CellWeights::CellWeights(const Grid& grid, const Cell& cell)
    : time_(cell.time), lag_s_(grid.window_s > 0 ? 0 : cell.lag_s), at_(cell.time.start) {
  if (lag_s_ > 0) {
    whole_ = cell.to_state;
    decay_ = -whole_;
  }
}

CellWeights::Part CellWeights::until(double end) {
  if (lag_s_ == 0) {
    const double weight = (end - std::exchange(at_, end)) / time_.length();
    return {weight, weight / time_.length()};
  }
  const double before = std::exchange(decay_, end >= time_.end ? 0 : std::expm1((end - time_.end) / lag_s_));
  const double weight = (decay_ - before) / whole_;
  return {weight, weight * (2 + decay_ + before) / (2 * lag_s_ * whole_)};
}

Grid build_grid(const Readings& readings, const SensorModel& model, const Timeline& timeline, const Levels& levels,
                Interval cover, ShownLevels shown) {
  return GridBuilder(readings, model, timeline, levels, shown).build(cover);
}

}  // namespace truewatt
