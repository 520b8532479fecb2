#include "estimate/inference/integrate.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

constexpr double kPeakSpanS = kEstimator.thresholds.peak_span_s;

/// Sweeps through time with a running total per column. A query is what the total gains between its edges.
class Integrator {
 public:
  Integrator(const Problem& problem, const Posterior& posterior, const BlockQueries& queries, SideSums sides)
      : problem_(problem),
        timeline_(*problem.timeline),
        posterior_(posterior),
        queries_(queries),
        sides_(sides),
        columns_(posterior.levels.width()),
        draws_(columns_ - kFirstErrorColumn),
        width_(columns_ + kSideSums),
        sums_(queries.count, width_),
        total_(width_),
        others_(width_),
        at_peak_start_(columns_),
        white_(columns_),
        gained_(width_) {
    std::vector<double> watts(posterior.levels.rows());
    for (std::size_t level = 0; level < watts.size(); ++level) watts[level] = posterior.levels[level][0];
    on_time_ = problem.curve_of(watts);
    if (sides.edge_lag_s > 0) late_ = on_time_;
    const Interval all{problem.grid.cells.front().time.start, problem.grid.cells.back().time.end};
    segment_s_ = timeline_.mean_segment_s(all);
    peak_start_ = all.start;
    side_now_ = side_sums(all.start);
  }

  Estimates run() && {
    take_edges_until(problem_.grid.cells.front().time.start);
    for (std::size_t i = 0; i < problem_.grid.cells.size(); ++i) {
      cut_into_pieces(i);
      add_pieces(i);
      watch_peak(problem_.grid.cells[i].time.end);
    }
    take_edges_until(kForever);
    Estimates estimates{std::vector<Estimate>(queries_.count), peak_w_};
    const double few_draws = square(student_t95(static_cast<double>(draws_)) / kZ95);
    for (int query = 0; query < queries_.count; ++query) {
      const double* sum = sums_[query];
      Estimate& estimate = estimates.of_query[query];
      estimate = {
          sum[0],           few_draws * mean_square(sum + kFirstErrorColumn), {}, sum[columns_], sum[columns_ + 1],
          sum[columns_ + 2]};
      std::copy_n(sum + kFirstModelColumn, estimate.model_errors.size(), estimate.model_errors.begin());
    }
    return estimates;
  }

 private:
  static constexpr std::size_t kSideSums = 3;
  using Sides = std::array<double, kSideSums>;

  struct Piece {
    double end, length;
    const Segment* segment;
    double white_share;  // of the cell's white input that comes back as this piece's energy
    const double* signs;
    double own_sd;
  };

  Sides side_sums(double time) {
    const double late = late_.empty() ? 0 : late_.energy_until(time - sides_.edge_lag_s) - on_time_.energy_until(time);
    return {late, sides_.missed.energy_until(time), sides_.raw.until(time)};
  }

  double mean_square(const double* errors) const {
    double sum = 0;
    for (std::size_t column = 0; column < draws_; ++column) sum += square(errors[column]);
    return sum / static_cast<double>(draws_);
  }

  // The fit knows only the weighted mean of a cell's white noise. Each piece gets a draw of its own, and what those
  // draws add to that mean is taken back out of it, which leaves them free just where no reading can see.
  TRUEWATT_HOT void cut_into_pieces(std::size_t i) {
    const Cell& cell = problem_.grid.cells[i];
    const Variances::OfCell& fitted = posterior_.fitted.cells[i];
    const Variances::OfCell& drawn = posterior_.drawn.cells[i];
    std::copy_n(posterior_.disturbances.white[i], columns_, white_.begin());
    pieces_.clear();
    CellWeights weights(problem_.grid, cell);
    double unexplained = drawn.white;
    std::size_t s = cell.first_segment;
    std::size_t edge = next_edge_;
    for (double start = cell.time.start; start < cell.time.end;) {
      while (timeline_.segment_end(s) <= start) ++s;
      while (edge < queries_.edges.size() && queries_.edges[edge].time <= start) ++edge;
      const double next_edge = edge < queries_.edges.size() ? queries_.edges[edge].time : kForever;
      const double end = std::min({cell.time.end, timeline_.segment_end(s), next_edge});
      const double length = end - start;
      const double weight = weights.until(end).weight;
      const int label = timeline_.segments[s].label;
      const bool busy = timeline_.labels[label].busy;
      const double intensity = busy ? drawn.white_busy : drawn.white_rest;

      Piece piece{end,
                  length,
                  &timeline_.segments[s],
                  weight * (busy ? fitted.white_busy : fitted.white_rest) / fitted.white,
                  signs_.next(),
                  std::sqrt(intensity * length)};
      if (problem_.levels.of_label[label].borrowed && busy) {
        // A name without a level of its own is off by the same amount each time that it runs.
        const double stray_w = std::sqrt(intensity / std::min(segment_s_, problem_.grid.longest_cell_s));
        piece.signs = RademacherDraws::for_key(label);
        piece.own_sd = std::max(piece.own_sd, stray_w * length);
      }
      add_scaled(white_.data() + kFirstErrorColumn, piece.signs, -piece.own_sd * weight / length, draws_);
      unexplained -= square(weight) * intensity / length;
      pieces_.push_back(piece);
      start = end;
    }
    if (unexplained > 1e-6 * drawn.white) {
      add_scaled(white_.data() + kFirstErrorColumn, signs_.next(), std::sqrt(unexplained), draws_);
    }
  }

  TRUEWATT_HOT void add_pieces(std::size_t i) {
    const double* __restrict const fast_ou = posterior_.disturbances.fast_ou[i];
    const double* __restrict const slow_ou = posterior_.disturbances.slow_ou[i];
    const double* __restrict const white = white_.data();
    double* __restrict const gained = gained_.data();
    for (const Piece piece : pieces_) {
      const int label = piece.segment->label;
      const double* __restrict const level = posterior_.levels[problem_.levels.of_label[label].level];
      const double load = timeline_.labels[label].busy ? 1 : posterior_.fitted.slow_at_rest;
      for (std::size_t column = 0; column < columns_; ++column) {
        gained[column] = piece.length * (level[column] + fast_ou[column] + load * slow_ou[column]) +
                         piece.white_share * white[column];
      }
      gained[0] +=
          piece.length * problem_.reference_w + posterior_.unexplained.energy(piece.end - piece.length, piece.end);
      add_scaled(gained + kFirstErrorColumn, piece.signs, piece.own_sd, draws_);
      const Sides before = std::exchange(side_now_, side_sums(piece.end));
      for (std::size_t side = 0; side < kSideSums; ++side) gained[columns_ + side] = side_now_[side] - before[side];

      watch_level(piece, level);
      add_scaled(total_.data(), gained, 1, width_);
      if (piece.segment->side_by_side > 1) {
        add_scaled(others_.data(), gained, 1 - 1.0 / piece.segment->side_by_side, width_);
      }
      take_edges_until(piece.end);
    }
  }

  void take_edges_until(double time) {
    for (; next_edge_ < queries_.edges.size() && queries_.edges[next_edge_].time <= time; ++next_edge_) {
      const Edge& edge = queries_.edges[next_edge_];
      add_scaled(sums_[edge.query], total_.data(), edge.sign, width_);
      if (edge.shared) add_scaled(sums_[edge.query], others_.data(), -edge.sign, width_);
    }
  }

  void watch_level(const Piece& piece, const double* level) {
    if (problem_.reference_w + level[0] <= peak_w_ || piece.end - piece.segment->start < kPeakSpanS ||
        !queries_.peak_range.contains(piece.end) || !timeline_.has_regions())
      return;
    peak_w_ = std::max(peak_w_, problem_.reference_w + level[0] - margin_of(level));
  }

  double margin_of(const double* columns) const {
    double margin = 3 * std::sqrt(mean_square(columns + kFirstErrorColumn));
    for (std::size_t column = kFirstModelColumn; column < kFirstErrorColumn; ++column)
      margin += std::abs(columns[column]) / 2;
    return margin;
  }

  void watch_peak(double now) {
    const bool inside = peak_start_ >= queries_.peak_range.start && now <= queries_.peak_range.end;
    // Undoing a filter makes a spike of every jump in the readings, and real filters do jump.
    if (inside && now - peak_start_ < std::max(kPeakSpanS, problem_.model.width_s())) return;
    if (inside) {
      for (std::size_t column = 0; column < columns_; ++column)
        at_peak_start_[column] = total_[column] - at_peak_start_[column];
      peak_w_ = std::max(peak_w_, (at_peak_start_[0] - margin_of(at_peak_start_.data())) / (now - peak_start_));
    }
    peak_start_ = now;
    std::copy_n(total_.begin(), columns_, at_peak_start_.begin());
  }

  const Problem& problem_;
  const Timeline& timeline_;
  const Posterior& posterior_;
  const BlockQueries& queries_;
  SideSums sides_;
  std::size_t columns_;
  std::size_t draws_;
  std::size_t width_;
  Matrix sums_;
  std::vector<double> total_;
  std::vector<double> others_;  // the part of the total that went to other regions running side by side
  std::vector<double> at_peak_start_;
  std::vector<double> white_;
  std::vector<double> gained_;
  std::vector<Piece> pieces_;
  PowerCurve on_time_;
  PowerCurve late_;
  RademacherDraws signs_{2};
  Sides side_now_{};
  std::size_t next_edge_ = 0;
  double segment_s_ = 0;
  double peak_start_ = 0;
  double peak_w_ = 0;
};

}  // namespace

Estimates integrate(const Problem& problem, const Posterior& posterior, const BlockQueries& queries, SideSums sides) {
  return Integrator(problem, posterior, queries, sides).run();
}

}  // namespace truewatt
