#include "estimate/calibrate/step_response.hpp"
#include "core/base/statistics.hpp"
#include "core/data/power_curve.hpp"

namespace truewatt {

Samples fold_steps(const Readings& readings, const Timeline& timeline, const SensorModel& model) {
  constexpr std::size_t kMostPoints = 400;
  const double settled_s = std::max(model.delay_s, 0.0) + model.window_s + 4 * model.lag_s;
  const double shown_s = 1.5 * settled_s + 2 * readings.spacing_s;
  const auto& all = readings.all;
  Samples points;
  for (std::size_t s = 1; s < timeline.segments.size(); ++s) {
    const Segment& rest = timeline.segments[s - 1];
    const double start = timeline.segments[s].start;
    if (rest.side_by_side > 0 || timeline.segments[s].side_by_side == 0) continue;
    // Only while nothing of the work before is left in the readings, and nothing of the pause after has entered.
    const double looks_back_s = readings.counter ? readings.spacing_s : 0;
    const double rested = rest.start + settled_s + looks_back_s;
    if (rested > start) continue;
    const Interval clean{std::max(rested, start - shown_s / 4),
                         std::min(timeline.segment_end(s) + model.delay_s, start + shown_s)};
    for (auto at = std::ranges::lower_bound(all, clean.start, {}, &Reading::time);
         at != all.end() && at->time <= clean.end; ++at) {
      if (!readings.counter) {
        points.push_back({at->time - start, at->value});
      } else if (at != all.begin() && !at->after_break) {
        points.push_back({at->time - start, (at->value - (at - 1)->value) / (at->time - (at - 1)->time)});
      }
    }
  }
  std::ranges::sort(points, {}, &Sample::time);
  // The two levels are those that suit the model best.
  std::vector<double> expected;
  std::vector<double> values;
  for (const Sample& point : points) {
    expected.push_back(unit_step_response(model, readings.counter, point.time));
    values.push_back(point.value);
  }
  const double mean_expected = mean(expected);
  double spread = 0;
  double step = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    spread += square(expected[i] - mean_expected);
    step += (expected[i] - mean_expected) * values[i];
  }
  if (spread < 0.1 || step <= 0) return {};
  step /= spread;
  const double at_rest = mean(values) - step * mean_expected;
  Samples kept;
  for (std::size_t i = 0; i < points.size(); i += 1 + points.size() / kMostPoints)
    kept.push_back({points[i].time, (points[i].value - at_rest) / step});
  return kept;
}

}  // namespace truewatt
