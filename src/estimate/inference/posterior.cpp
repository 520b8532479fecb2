#include "estimate/inference/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimate/inference/level_fit.hpp"

namespace truewatt {
namespace {

/// Small problems can afford more. Eight fill a vector register or two.
std::size_t draws_for(const Problem& problem) {
  const std::size_t steps = problem.grid.cells.size() + problem.grid.shares.size() / 4;
  return std::clamp<std::size_t>(kEstimator.costs.draws_times_steps / steps / 8 * 8, kEstimator.costs.least_draws,
                                 kEstimator.costs.most_draws);
}

/// Variance inflation lowers the weight of a burst's readings in their level, and the level fills the time that no
/// reading saw. So it shapes the fit only where readings weigh all moments alike. Elsewhere it widens the interval
/// alone.
Conditions conditions_for_fit(const Problem& problem) {
  Conditions conditions = problem.conditions;
  // The share of white power that readings through a lag leave open is 1 - tanh(x) / x.
  const double x = conditions.spacing_s / (2 * problem.model.lag_s);
  const double unseen = (1 - problem.model.window_s / conditions.spacing_s) * (1 - std::tanh(x) / x);
  if (!conditions.counter && unseen > kEstimator.thresholds.negligible_unseen) conditions.variance_inflation.clear();
  return conditions;
}

Conditions conditions_for_draws(const Problem& problem) {
  Conditions conditions = problem.conditions;
  const std::vector<double> at_most = problem.timing_variances(Problem::Slope::kSteeper);
  for (std::size_t k = 0; k < at_most.size(); ++k)
    conditions.timing_var[k] = std::max(conditions.timing_var[k], at_most[k]);
  return conditions;
}

/// Turns whitened readings into levels and adds the process noise that explains the rest.
Matrix fit_columns(const Smoother& smoother, const LevelFit& fit, Matrix& readings, Disturbances& disturbances) {
  smoother.whiten(readings);
  Matrix levels = fit.take_levels_from(readings);
  smoother.smooth_disturbances(readings, disturbances);
  return levels;
}

PowerCurve fitted_curve(const Problem& problem, const Variances& variances, const Smoother& smoother,
                        const LevelFit& fit) {
  Matrix readings(problem.data.size(), 1);
  std::ranges::copy(problem.data, readings[0]);
  Disturbances disturbances(problem.grid.cells.size(), 1);
  const Matrix levels = fit_columns(smoother, fit, readings, disturbances);
  disturbances.accumulate(variances);

  PowerCurve curve;
  const Timeline& timeline = *problem.timeline;
  curve.reserve(problem.grid.cells.size() + problem.grid.cells.back().first_segment -
                problem.grid.cells.front().first_segment + 64);
  for (std::size_t i = 0; i < problem.grid.cells.size(); ++i) {
    const Cell& cell = problem.grid.cells[i];
    const double stray = disturbances.fast_ou[i][0] + variances.cells[i].slow_load * disturbances.slow_ou[i][0] +
                         disturbances.white[i][0];
    for (std::size_t s = cell.first_segment; s < timeline.segments.size(); ++s) {
      if (timeline.segments[s].start >= cell.time.end) break;
      const Levels::Use& use = problem.levels.of_label[timeline.segments[s].label];
      curve.step(std::max(timeline.segments[s].start, cell.time.start), levels[use.level][0] + stray);
    }
  }
  return curve;
}

void add_model_errors(const Problem& problem, const PowerCurve& curve, const SensorModelEstimate& sensor,
                      Matrix& readings) {
  const std::vector<double> expected = problem.readings_of(curve, problem.model);
  std::size_t column = kFirstModelColumn;
  for (const SensorModel& model : sensor.sensitivity_points()) {
    const std::vector<double> otherwise = problem.readings_of(curve, model);
    for (std::size_t k = 0; k < expected.size(); ++k) readings[k][column] = otherwise[k] - expected[k];
    ++column;
  }
}

/// A weighted fit sets some readings aside, but the energy that they saw was used all the same. So their residuals
/// are added back over the time that they saw, as in a model-assisted survey estimate.
PowerCurve unexplained_power(const Problem& problem, const PowerCurve& curve) {
  const auto& all = problem.readings.all;
  const SensorModel& model = problem.model;
  const double spacing_s = problem.readings.spacing_s;
  const double seen = 1 - model.unobserved_fraction(spacing_s);
  const double age_s = model.delay_s + model.window_s / 2 + model.lag_s;
  PowerCurve power;
  if (problem.readings.counter) return power;
  power.step(all.front().time - age_s - spacing_s, 0);
  // A lag starts from an unknown state, which the fitted curve does not hold.
  const double first_s = problem.grid.cells.front().time.start + model.delay_s;
  SensorView sensor = problem.view_of(curve, model);
  double before_w = problem.data.front() - sensor.reading(all.front().time);
  for (std::size_t k = 1; k < all.size(); ++k) {
    const double step_s = all[k].time - all[k - 1].time;
    const bool counts =
        all[k].time > first_s + 5 * model.lag_s && step_s < problem.readings.longest_wait_s() + model.window_s;
    // Where a long mean skipped updates, the fit is held to the line between its readings.
    const long parts = counts && model.window_s > spacing_s ? std::max(std::lround(step_s / spacing_s), 1L) : 1;
    double sum_w = 0;
    for (long part = 1; part <= parts; ++part) {
      const double share = static_cast<double>(part) / static_cast<double>(parts);
      const double residual_w = std::lerp(problem.data[k - 1], problem.data[k], share) -
                                sensor.reading(std::lerp(all[k - 1].time, all[k].time, share));
      sum_w += (std::exchange(before_w, residual_w) + residual_w) / 2;
    }
    power.step(all[k - 1].time - age_s, counts ? seen * sum_w / static_cast<double>(parts) : 0);
  }
  power.step(all.back().time - age_s, 0);
  return power;
}

/// Draws power in the error columns, with the sign turned, and returns its levels.
Matrix draw_power(const Problem& problem, const Variances& drawn, const std::vector<double>& level_sd_w,
                  RademacherDraws& signs, Disturbances& disturbances) {
  const std::size_t draws = disturbances.white.width() - kFirstErrorColumn;
  for (std::size_t i = 0; i < drawn.cells.size(); ++i) {
    add_scaled(disturbances.fast_ou[i] + kFirstErrorColumn, signs.next(), std::sqrt(drawn.cells[i].fast_ou), draws);
    add_scaled(disturbances.slow_ou[i] + kFirstErrorColumn, signs.next(), std::sqrt(drawn.cells[i].slow_ou), draws);
    add_scaled(disturbances.white[i] + kFirstErrorColumn, signs.next(), std::sqrt(drawn.cells[i].white), draws);
  }
  Matrix levels(problem.levels.count(), disturbances.white.width());
  for (int level = 0; level < problem.levels.count(); ++level) {
    if (level > 0) add_scaled(levels[level], levels[problem.levels.parent[level]], 1, levels.width());
    add_scaled(levels[level] + kFirstErrorColumn, signs.next(), level_sd_w[level], draws);
  }
  return levels;
}

void draw_noise(const Problem& problem, const Variances& drawn, RademacherDraws& signs, Matrix& readings) {
  const std::size_t draws = readings.width() - kFirstErrorColumn;
  const double rounding_var = problem.conditions.rounding_var;
  const double* rounding = nullptr;
  for (std::size_t k = 0; k < readings.rows(); ++k) {
    // While a rounded value stands still, so does its rounding error.
    if (k == 0 || problem.readings.all[k].value != problem.readings.all[k - 1].value) rounding = signs.next();
    add_scaled(readings[k] + kFirstErrorColumn, rounding, std::sqrt(rounding_var), draws);
    add_scaled(readings[k] + kFirstErrorColumn, signs.next(),
               std::sqrt(std::max(drawn.readings[k] - rounding_var, 0.0)), draws);
  }
}

}  // namespace

Posterior find_posterior(const Problem& problem, const NoiseParameters& for_draws, const SensorModelEstimate& sensor,
                         Effort effort) {
  Posterior out;
  work_out_variances(problem.grid, problem.parameters, conditions_for_fit(problem), out.fitted);
  work_out_variances(problem.grid, for_draws, conditions_for_draws(problem), out.drawn);
  const Smoother smoother(problem.grid, out.fitted);
  LevelFit fit(smoother, problem.levels, problem.data);
  const std::vector<double> level_sd_w = fit.learn_spread();
  fit.keep_above(problem.least_level(fit.watts()));

  const std::size_t width =
      kFirstErrorColumn + (effort == Effort::kFast ? kEstimator.costs.fast_draws : draws_for(problem));
  Matrix readings(problem.data.size(), width);
  RademacherDraws signs;
  out.disturbances = Disturbances(problem.grid.cells.size(), width);
  const Matrix drawn_levels = draw_power(problem, out.drawn, level_sd_w, signs, out.disturbances);
  smoother.add_readings(drawn_levels, &out.disturbances, readings);
  for (std::size_t k = 0; k < readings.rows(); ++k) {
    for (std::size_t column = kFirstErrorColumn; column < width; ++column) readings[k][column] = -readings[k][column];
    readings[k][kEstimateColumn] = problem.data[k];
  }
  draw_noise(problem, out.drawn, signs, readings);
  const PowerCurve curve = fitted_curve(problem, out.fitted, smoother, fit);
  add_model_errors(problem, curve, sensor, readings);
  out.unexplained = unexplained_power(problem, curve);

  out.levels = fit_columns(smoother, fit, readings, out.disturbances);
  for (std::size_t level = 0; level < out.levels.rows(); ++level) {
    add_scaled(out.levels[level], drawn_levels[level], 1, width);
  }
  out.disturbances.accumulate(out.fitted);
  return out;
}

}  // namespace truewatt
