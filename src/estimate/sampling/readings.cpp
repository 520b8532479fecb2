#include "estimate/sampling/readings.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/base/statistics.hpp"
#include "estimate/sampling/tick_grid.hpp"

namespace truewatt {
namespace {

/// A change seen between polls further apart than this share of the period says little about its tick.
constexpr double kWidestBracket = 0.75;
/// How many ticks from a seen change the grid is trusted to say which update a poll saw.
constexpr long kTrustedTicks = 16;

class Recoverer {
 public:
  Recoverer(const CleanPolls& polls, double period, bool counter)
      : polls_(polls.samples), breaks_(polls.breaks), period_(period), counter_(counter) {}

  Readings run() && {
    const double poll_step = median(time_steps(polls_));
    out_.resolution = resolution_of(polls_);
    if (period_ > 0 && poll_step < period_) find_anchors();
    const std::vector<bool> stands_still = find_standstills();
    for (std::size_t i = 0; i < polls_.size(); ++i) {
      for (; next_break_ < breaks_.size() && breaks_[next_break_].end <= polls_[i].time; ++next_break_) broken_ = true;
      if (stands_still[i]) {
        add(i, polls_[i].time, 0);
      } else if (period_ > 0) {
        place(i);
      } else if (!counter_ || changed(i)) {
        add(i, polls_[i].time, kUniformSd * std::min(poll_step, kOldestUnknownReading));
      }
    }
    out_.counter = counter_;

    out_.spacing_s = out_.all.size() > 1 ? median(time_steps(out_.all)) : std::max(period_, kOldestUnknownReading);
    out_.jitter_s = grid_.jitter_s;
    out_.phase_sd_s = grid_.phase_sd_s;
    return std::move(out_);
  }

 private:
  [[nodiscard]] bool changed(std::size_t i) const { return i == 0 || polls_[i].value != polls_[i - 1].value; }

  /// The polls that repeat a counter's value for far longer than it takes to update: no energy was counted there.
  [[nodiscard]] std::vector<bool> find_standstills() const {
    std::vector<bool> still(polls_.size(), false);
    if (!counter_) return still;
    std::vector<std::size_t> starts;
    std::vector<double> runs;
    for (std::size_t i = 0; i <= polls_.size(); ++i) {
      if (i < polls_.size() && !changed(i)) continue;
      if (!starts.empty()) runs.push_back(polls_[std::min(i, polls_.size() - 1)].time - polls_[starts.back()].time);
      starts.push_back(i);
    }
    const double longest = std::max(20 * period_, runs.size() > 4 ? 8 * median(runs) : 0);
    // No later rise makes up for the last run, so the power before it must not be carried through it.
    const double longest_last = runs.size() > 4 ? std::max(3 * period_, 1.5 * quantile(runs, 0.75)) : longest;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const bool is_long = runs[run] > (run + 1 < runs.size() ? longest : std::min(longest, longest_last));
      for (std::size_t i = starts[run] + 1; is_long && i < starts[run + 1]; ++i) still[i] = true;
    }
    return still;
  }

  void find_anchors() {
    std::vector<Interval> brackets;
    for (std::size_t i = 1; i < polls_.size(); ++i) {
      const Interval bracket{polls_[i - 1].time, polls_[i].time};
      if (!changed(i) || bracket.length() > kWidestBracket * period_) continue;
      brackets.push_back(bracket);
      anchor_polls_.push_back(i);
    }
    grid_ = fit_tick_grid(brackets, period_);
    const auto jumps =
        static_cast<std::size_t>(std::ranges::count_if(anchor_polls_, [this](auto i) { return is_jump(i); }));
    flickers_ = out_.resolution < 0.1 && 3 * jumps < 2 * anchor_polls_.size();
  }

  /// The last tick before poll `i`, which is not itself a seen change, and its distance from the nearest that is.
  [[nodiscard]] std::pair<TickGrid::Tick, long> tick_before(std::size_t i) const {
    const TickGrid::Tick* before = next_anchor_ > 0 ? &grid_.ticks[next_anchor_ - 1] : nullptr;
    const TickGrid::Tick* after = next_anchor_ < grid_.ticks.size() ? &grid_.ticks[next_anchor_] : nullptr;
    const TickGrid::Tick& base = before != nullptr ? *before : grid_.ticks.front();
    const long span = before != nullptr && after != nullptr ? after->number - before->number : 0;
    const double step = span > 0 ? (after->time - before->time) / static_cast<double>(span) : period_;
    long ticks = std::lround(std::floor((polls_[i].time - base.time) / step));
    ticks = before == nullptr ? std::min(ticks, -1L) : std::max(ticks, 0L);
    if (span > 0) ticks = std::min(ticks, span - 1);
    const long distance = span > 0 ? std::min(ticks, span - ticks) : std::abs(ticks);
    const double sd = std::hypot(base.sd, (span > 0 ? 0.002 : 0.005) * period_ * static_cast<double>(distance));
    return {{base.number + ticks, base.time + step * static_cast<double>(ticks), std::min(sd, kUniformSd * period_)},
            distance};
  }

  [[nodiscard]] bool is_jump(std::size_t i) const {
    constexpr double kJump = 0.02;
    return std::abs(polls_[i].value - polls_[i - 1].value) > kJump * polls_[i].value;
  }

  /// A short run of one value can mean that the sensor skipped updates: if it has no steady rhythm, or if it flickers
  /// elsewhere and yet stands quite still between two jumps.
  [[nodiscard]] bool repeats_are_stale() const {
    if (next_anchor_ == 0 || next_anchor_ == grid_.ticks.size()) return false;
    const long ticks = grid_.ticks[next_anchor_].number - grid_.ticks[next_anchor_ - 1].number;
    const bool between_jumps = is_jump(anchor_polls_[next_anchor_ - 1]) && is_jump(anchor_polls_[next_anchor_]);
    return ticks <= kTrustedTicks && (!grid_.regular || (flickers_ && between_jumps));
  }

  void place(std::size_t i) {
    if (next_anchor_ < anchor_polls_.size() && anchor_polls_[next_anchor_] == i) {
      add_tick(i, grid_.ticks[next_anchor_++]);
      return;
    }
    // A counter that stands still has not updated; power that stands still may well have.
    if (!changed(i) && (counter_ || repeats_are_stale())) return;
    if (!grid_.ticks.empty()) {
      const auto [tick, distance] = tick_before(i);
      const bool is_new = !last_tick_ || tick.number > *last_tick_;
      if (is_new && (!changed(i) || (grid_.regular && distance <= kTrustedTicks))) add_tick(i, tick);
      if (!changed(i) || last_poll_ == i) return;
    } else if (!changed(i) && polls_[i].time - polls_[last_poll_].time < 0.9 * period_) {
      return;
    }
    const double oldest = i > 0 && changed(i) ? std::min(period_, polls_[i].time - polls_[i - 1].time) : period_;
    add(i, polls_[i].time - oldest / 2, kUniformSd * oldest);
  }

  void add_tick(std::size_t i, const TickGrid::Tick& tick) {
    last_tick_ = tick.number;
    add(i, tick.time, tick.sd);
  }

  void add(std::size_t i, double time, double sd) {
    constexpr double kClosest = 1e-6;
    last_poll_ = i;
    if (!out_.all.empty() && time < out_.all.back().time + kClosest) return;
    out_.all.push_back({time, polls_[i].value, sd, broken_});
    broken_ = false;
  }

  const Samples& polls_;
  const std::vector<Interval>& breaks_;
  double period_;
  bool counter_;
  TickGrid grid_;
  std::vector<std::size_t> anchor_polls_;
  std::size_t next_anchor_ = 0;
  std::size_t next_break_ = 0;
  std::size_t last_poll_ = static_cast<std::size_t>(-1);
  std::optional<long> last_tick_;
  bool broken_ = false;
  bool flickers_ = false;
  Readings out_;
};

}  // namespace

double Readings::time_sd() const {
  std::vector<double> sds;
  sds.reserve(all.size());
  for (const Reading& reading : all) sds.push_back(reading.time_sd);
  return median(std::move(sds));
}

std::optional<double> Readings::second_difference_noise() const {
  constexpr double kQuartileOfSecondDifference = 0.7805;  // of its size, in standard deviations of the noise
  if (counter || all.size() < 10) return std::nullopt;
  std::vector<double> bends;
  for (std::size_t k = 2; k < all.size(); ++k)
    bends.push_back(std::abs(all[k].value - 2 * all[k - 1].value + all[k - 2].value));
  return std::max(quantile(std::move(bends), 0.25) / kQuartileOfSecondDifference, kUniformSd * resolution);
}

Readings Readings::subset(Interval range, double closest_s) const {
  Readings part{{}, counter, resolution, spacing_s, jitter_s, phase_sd_s};
  bool broken = false;
  for (const Reading& reading : all) {
    if (!range.contains(reading.time)) continue;
    broken = broken || reading.after_break;
    if (!part.all.empty() && reading.time - part.all.back().time < closest_s) continue;
    part.all.push_back(reading);
    part.all.back().after_break = std::exchange(broken, false);
  }
  if (closest_s > spacing_s && part.all.size() > 1) part.spacing_s = median(time_steps(part.all));
  return part;
}

Readings recover_readings(const CleanPolls& polls, double period_s, bool counter) {
  if (polls.are_stamped) {
    constexpr double kStampSdS = 1e-4;
    Readings stamped{.resolution = resolution_of(polls.samples)};
    for (const Sample& poll : polls.samples) stamped.all.push_back({poll.time, poll.value, kStampSdS});
    stamped.spacing_s = stamped.all.size() > 1 ? median(time_steps(stamped.all)) : kOldestUnknownReading;
    return stamped;
  }
  return Recoverer(polls, period_s, counter).run();
}

}  // namespace truewatt
