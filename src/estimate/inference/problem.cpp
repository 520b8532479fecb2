#include "estimate/inference/problem.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/inference/level_fit.hpp"
#include "estimate/inference/smoother.hpp"

namespace truewatt {
namespace {

constexpr double kLeastScaleW = 1e-6;

SensorModel timing_only(SensorModel model) {
  model.gain = 1;
  model.offset_w = 0;
  return model;
}

/// A reading of uncertain age is, on average, a mean over that uncertainty too.
SensorModel blurred_by_age(SensorModel model, const Readings& readings) {
  const double blur = readings.age_range_s();
  if (readings.counter || blur < 0.3 * model.width_s()) return model;
  const double window = std::max(model.window_s, blur);  // one mean upon another still hides what either hides
  model.delay_s -= (window - model.window_s) / 2;
  model.window_s = window;
  return model;
}

/// The rate of change over the step that ends at each reading.
std::vector<double> slopes(const std::vector<Reading>& readings) {
  std::vector<double> rates(readings.size(), 0);
  for (std::size_t k = 1; k < readings.size(); ++k) {
    rates[k] = (readings[k].value - readings[k - 1].value) / (readings[k].time - readings[k - 1].time);
  }
  return rates;
}

void calibrate_power(Problem& problem) {
  for (const Reading& reading : problem.readings.all) {
    problem.data.push_back((reading.value - problem.model.offset_w) / problem.model.gain);
  }
  problem.reference_w = mean(problem.data);
  problem.conditions.scale_w = std::max(std::ranges::max(problem.data), kLeastScaleW);
  for (double& watts : problem.data) watts -= problem.reference_w;
}

void calibrate_counter(Problem& problem) {
  const auto& all = problem.readings.all;
  std::vector<double> watts = slopes(all);
  double joules = 0;
  double seconds = 0;
  for (std::size_t k = 1; k < all.size(); ++k) {
    watts[k] = (watts[k] - problem.model.offset_w) / problem.model.gain;
    if (all[k].after_break) continue;
    joules += watts[k] * (all[k].time - all[k - 1].time);
    seconds += all[k].time - all[k - 1].time;
  }
  problem.reference_w = seconds > 0 ? joules / seconds : 0;
  problem.conditions.scale_w = std::max({quantile(watts, 0.95), problem.reference_w, kLeastScaleW});
  problem.data.assign(all.size(), 0);
  for (std::size_t k = 1; k < all.size(); ++k) {
    const double excess = all[k].after_break ? 0 : watts[k] - problem.reference_w;
    problem.data[k] = problem.data[k - 1] + excess * (all[k].time - all[k - 1].time);
  }
}

}  // namespace

Problem::Problem(const Timeline& its_timeline, Readings its_readings, const SensorModel& its_model, Interval to_cover)
    : timeline(&its_timeline), readings(std::move(its_readings)), model(its_model), cover(to_cover) {
  readings.counter ? calibrate_counter(*this) : calibrate_power(*this);
  conditions.spacing_s = readings.spacing_s;
  conditions.counter = readings.counter;
  conditions.rounding_var = square(kUniformSd * readings.resolution / model.gain);
  conditions.timing_var = timing_variances(Slope::kSteeper);
  const Interval seen = readings.span();
  set_levels(choose_levels(*timeline,
                           {std::min(cover.start, seen.start - model.delay_s - model.window_s),
                            std::max(cover.end, seen.end - model.delay_s)},
                           conditions.scale_w));
}

void Problem::set_model(const SensorModel& timing) {
  model = {timing.period_s, timing.window_s, timing.lag_s, timing.delay_s, model.gain, model.offset_w, timing.fall_s};
  const SensorModel blurred = blurred_by_age(model, readings);
  grid = build_grid(readings, blurred, *timeline, levels, cover);
  if (model.fall_s == 0 || timeline->segments.size() == 1) return;
  // Which way an uneven lag moves between two readings takes a first fit to tell.
  std::vector<double> shown_w = fit().watts;
  for (double& level : shown_w) level *= model.gain;
  grid = build_grid(readings, blurred, *timeline, levels, cover, {model.gain * reference_w + model.offset_w, shown_w});
}

void Problem::set_levels(Levels new_levels) {
  levels = std::move(new_levels);
  set_model(model);
}

Problem::Fit Problem::fit() const {
  Variances variances;
  work_out_variances(grid, parameters, conditions, variances);
  const LevelFit fitted(Smoother(grid, variances), levels, data);
  return {fitted.watts(), std::isfinite(fitted.neg_log_likelihood()) ? fitted.neg_log_likelihood() : kForever};
}

double Problem::least_level(const std::vector<double>& watts) const {
  double rest_w = kForever;
  for (const int label : {kBeforeLabel, kAfterLabel}) {
    if (label < std::ssize(levels.of_label) && !levels.of_label[label].borrowed)
      rest_w = std::min(rest_w, reference_w + watts[levels.of_label[label].level]);
  }
  return (rest_w < conditions.scale_w / 2 ? std::max(rest_w / 2, 0.0) : 0) - reference_w;
}

PowerCurve Problem::curve_of(const std::vector<double>& watts) const {
  const Interval range{grid.cells.front().time.start, grid.cells.back().time.end};
  PowerCurve curve;
  curve.reserve(timeline->changes_in(range) + 1);
  for (std::size_t s = timeline->segment_at(range.start), last = timeline->segment_at(range.end); s <= last; ++s) {
    const Levels::Use& use = levels.of_label[timeline->segments[s].label];
    curve.step(std::max(timeline->segments[s].start, range.start), use.weight * watts[use.level]);
  }
  return curve;
}

SensorView Problem::view_of(const PowerCurve& curve, const SensorModel& timing) const {
  return {curve, timing_only(blurred_by_age(timing, readings))};
}

std::vector<double> Problem::readings_of(const PowerCurve& curve, const SensorModel& timing) const {
  SensorView sensor = view_of(curve, timing);
  std::vector<double> values;
  values.reserve(readings.all.size());
  for (const Reading& r : readings.all)
    values.push_back(readings.counter ? sensor.count(r.time) : sensor.reading(r.time));
  return values;
}

std::vector<double> Problem::timing_variances(Slope which) const {
  const auto& all = readings.all;
  const std::vector<double> rates = slopes(all);
  std::vector<double> variances(all.size());
  for (std::size_t k = 0; k < all.size(); ++k) {
    const auto [lower, upper] = std::minmax(rates[k], rates[std::min(k + 1, all.size() - 1)]);
    const double slope = which == Slope::kShared ? std::abs(std::clamp(0.0, lower, upper)) : std::max(-lower, upper);
    const double limit = readings.counter ? 2 * conditions.scale_w : kForever;
    variances[k] = square(std::min(slope / model.gain, limit) * all[k].time_sd);
  }
  return variances;
}

void Problem::weigh_timing(const std::vector<double>& watts, Slope which) {
  if (readings.counter) return;
  conditions.timing_var = timing_variances(which);
  if (timeline->segments.size() == 1) return;
  const PowerCurve curve = curve_of(watts);
  SensorView early(curve, timing_only(model));
  SensorView late(curve, timing_only(model));
  for (std::size_t k = 0; k < readings.all.size(); ++k) {
    const Reading& reading = readings.all[k];
    const double change = late.reading(reading.time + reading.time_sd) - early.reading(reading.time - reading.time_sd);
    conditions.timing_var[k] = std::max(conditions.timing_var[k], square(change / 2));
  }
}

std::vector<double> Problem::residuals(const std::vector<double>& watts) const {
  std::vector<double> rest = readings_of(curve_of(watts), model);
  for (std::size_t k = 0; k < rest.size(); ++k) rest[k] = data[k] - rest[k];
  return rest;
}

Problem Problem::sample(Interval range, const std::vector<double>& watts) const {
  Readings some = readings.subset(range);
  if (some.all.empty()) some = readings;
  Problem part(*timeline, std::move(some), model);
  part.parameters = parameters;
  part.conditions.scale_w = conditions.scale_w;
  const auto first = std::ranges::lower_bound(readings.all, part.readings.all.front().time, {}, &Reading::time);
  for (const auto per_reading : {&Conditions::timing_var, &Conditions::variance_inflation}) {
    if ((conditions.*per_reading).empty()) continue;
    const auto from = (conditions.*per_reading).begin() + (first - readings.all.begin());
    (part.conditions.*per_reading).assign(from, from + std::ssize(part.data));
  }
  if (levels.count() <= kEstimator.costs.levels_searched) {
    if (part.levels.count() > levels.count()) part.set_levels(levels);
  } else if (part.levels.count() > kEstimator.costs.levels_searched) {
    std::vector<double> pattern = watts;
    for (double& level : pattern) level += reference_w - part.reference_w;
    part.set_levels(collapse_levels(levels, pattern, conditions.scale_w));
  }
  return part;
}

}  // namespace truewatt
