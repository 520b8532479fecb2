#include "estimate/direct/long_sum.hpp"
#include <algorithm>
#include <cmath>
#include <utility>
#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// What the readings at `time` have yet to show. Beyond its ends, the series is taken to hold still.
double in_transit_j(const Samples& nearby, double time, const SensorModel& model) {
  if (nearby.empty()) return 0;
  const double shown_at = time + model.delay_s + (model.window_s + model.period_s) / 2;
  NaiveIntegral sum(nearby, false);
  const auto until = [&](double end) {
    return sum.until(end) + std::max(end - nearby.back().time, 0.0) * nearby.back().value +
           std::min(end - nearby.front().time, 0.0) * nearby.front().value;
  };
  const double start = until(time);
  return until(shown_at) - start + model.lag_s * samples_around(nearby, {shown_at, shown_at}).back().value;
}

}  // namespace

LongSum::LongSum(const Series& series, const PollRules& rules, std::vector<Interval> windows)
    : series_(series), rules_(rules), windows_(std::move(windows)) {
  constexpr double kPollsPerSlice = 4096;
  for (const Interval& window : windows_) edges_.insert(edges_.end(), {{window.start}, {window.end}});
  std::ranges::sort(edges_, {}, &SoFar::time);
  const Interval span = series.span();
  const double slice_s = span.length() * kPollsPerSlice / static_cast<double>(series.size());
  auto edge = edges_.begin();
  Sample last{-kForever, 0};
  SoFar sums;
  double changed_at = span.start;
  double squared_watts = 0;
  double highest = highest_;
  for (int slice = 0; span.start + slice * slice_s <= span.end; ++slice) {
    const Samples polls =
        clean_polls(series.read({span.start + slice * slice_s, span.start + (slice + 1) * slice_s}), rules).samples;
    if (last.time == -kForever && !polls.empty())
      last = {std::min(edges_.front().time, polls.front().time), polls.front().value};
    for (auto poll = std::ranges::upper_bound(polls, last.time, {}, &Sample::time); poll != polls.end();) {
      const double step_s = poll->time - last.time;
      for (; edge != edges_.end() && edge->time < poll->time; ++edge) {
        const double part_s = edge->time - last.time;
        *edge = {edge->time, sums.joules + part_s * (last.value + (poll->value - last.value) * part_s / step_s / 2),
                 sums.squared_changes, sums.squared_holds + square(edge->time - changed_at)};
      }
      const auto next_edge =
          std::ranges::upper_bound(poll, polls.end(), edge == edges_.end() ? kForever : edge->time, {}, &Sample::time);
      for (; poll != next_edge; last = *poll++) {
        sums.joules += (poll->time - last.time) * (last.value + poll->value) / 2;
        squared_watts += (poll->time - last.time) * square(poll->value);
        if (poll->value == last.value) continue;
        sums.squared_changes += square(poll->value - last.value);
        sums.squared_holds += square(poll->time - std::exchange(changed_at, poll->time));
        highest = std::max({highest, last.value, poll->value});
      }
    }
  }
  highest_ = std::max(highest, last.value);
  for (; edge != edges_.end(); ++edge)
    *edge = {edge->time, sums.joules + (edge->time - last.time) * last.value, sums.squared_changes,
             sums.squared_holds + square(edge->time - changed_at)};
  spread_w_ = std::sqrt(std::max(squared_watts / span.length() - square(sums.joules / span.length()), 0.0));
}

const LongSum::SoFar& LongSum::at(double time) const {
  return *std::ranges::lower_bound(edges_, time, {}, &SoFar::time);
}

std::vector<Estimate> LongSum::estimates(const SensorModelEstimate& sensor, double spacing_s, double resolution) const {
  const SensorModel& model = sensor.model;
  const auto sensitivity_points = sensor.sensitivity_points();
  const auto near = [&](double time) {
    const double reach = 2 * (model.catch_up_s() + std::abs(model.delay_s) + sensor.delay_sd_s) + spacing_s;
    return clean_polls(series_.read({time - reach, time + reach}), rules_).samples;
  };
  std::vector<Estimate> found;
  for (const Interval& window : windows_) {
    Estimate& estimate = found.emplace_back();
    if (window.length() <= 0) continue;
    const SoFar& from = at(window.start);
    const SoFar& to = at(window.end);
    const Samples near_start = near(window.start);
    const Samples near_end = near(window.end);
    estimate.raw_j = to.joules - from.joules;
    const auto by = [&](const SensorModel& one) {
      return (estimate.raw_j + in_transit_j(near_end, window.end, one) - in_transit_j(near_start, window.start, one) -
              one.offset_w * window.length()) /
             one.gain;
    };
    estimate.joules = by(model);
    for (std::size_t i = 0; i < sensitivity_points.size(); ++i)
      estimate.model_errors[i] = estimate.joules - by(sensitivity_points[i]);
    // Unseen time is taken to differ from the readings beside it as much as those differ from each other.
    estimate.variance =
        (to.squared_changes - from.squared_changes) * square(spacing_s * model.unobserved_fraction(spacing_s)) +
        std::max(to.squared_holds - from.squared_holds, 0.0) * square(kUniformSd * resolution) +
        2 * square(spread_w_ * (spacing_s + model.width_s()) / 2);
  }
  return found;
}

}  // namespace truewatt
