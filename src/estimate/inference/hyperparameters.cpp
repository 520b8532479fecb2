#include "estimate/inference/hyperparameters.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/inference/level_fit.hpp"
#include "estimate/inference/smoother.hpp"

namespace truewatt {
namespace {

double cost_at(Problem& problem, std::size_t term, double log_value) {
  const double kept = std::exchange(problem.parameters.log_of[term], log_value);
  const double cost = problem.fit().neg_log_likelihood + problem.parameters.neg_log_prior();
  problem.parameters.log_of[term] = kept;
  return cost;
}

/// Steps one term for as long as that helps. Returns the new cost.
double improve_term(Problem& problem, std::size_t term, double step, double cost) {
  constexpr double kWorthwhile = 0.02;
  for (const double direction : {1.0, -1.0}) {
    bool moved = false;
    while (true) {
      const double next = NoiseParameters::clamped(term, problem.parameters.log_of[term] + direction * step);
      const double there = next == problem.parameters.log_of[term] ? cost : cost_at(problem, term, next);
      if (!(there < cost - kWorthwhile)) break;
      problem.parameters.log_of[term] = next;
      cost = there;
      moved = true;
    }
    if (moved) break;
  }
  return cost;
}

/// A few large jumps of power can hide the sensor's noise from the likelihood. Through a filter that spans many
/// readings, what the calm ones flicker by can only be noise.
double noise_between_jumps(const Problem& problem) {
  const auto noise_w = problem.readings.second_difference_noise();
  if (!noise_w || problem.model.width_s() < 4 * problem.readings.spacing_s || problem.timeline->has_regions())
    return -kForever;
  return std::log(*noise_w / problem.model.gain / problem.conditions.scale_w + 1e-12);
}

/// Real loads jump now and then, which one size of process noise for the whole stretch would smear out and understate.
/// Around readings that it fails to predict, the process noise is made as much larger as it takes.
void inflate_variance(Problem& problem, const std::vector<double>& watts, double ordinary) {
  Variances variances;
  work_out_variances(problem.grid, problem.parameters, problem.conditions, variances);
  const Smoother smoother(problem.grid, variances);
  const std::size_t count = problem.data.size();
  Matrix standardized_innovations(count, 1);
  if (problem.levels.count() <= kEstimator.costs.levels_searched) {
    std::ranges::copy(problem.data, standardized_innovations[0]);
    smoother.whiten(standardized_innovations);
    std::ignore = LevelFit(smoother, problem.levels, problem.data).take_levels_from(standardized_innovations);
  } else {
    std::ranges::copy(problem.residuals(watts), standardized_innovations[0]);
    smoother.whiten(standardized_innovations);
  }
  std::vector<double>& variance_inflation = problem.conditions.variance_inflation;
  variance_inflation.assign(count, 1);
  for (std::size_t k = 0; k < count; ++k) {
    const double excess = square(standardized_innovations[k][0]) - ordinary;
    if (excess <= 0) continue;
    variance_inflation[k] += excess;
    if (k > 0) variance_inflation[k - 1] += excess / 4;
    if (k + 1 < count) variance_inflation[k + 1] += excess / 4;
  }
}

}  // namespace

Interval most_informative_stretch(const Readings& readings, const Timeline& timeline, std::size_t count) {
  const auto& all = readings.all;
  const Interval span = readings.span();
  if (all.size() <= count * 3 / 2) return span;
  if (timeline.changes_in(span) > 2)
    return busiest_stretch(timeline, span, static_cast<double>(count) * readings.spacing_s);
  std::vector<double> movement(all.size(), 0);
  for (std::size_t k = 2; k < all.size(); ++k) {
    const double before = readings.counter ? all[k - 1].value - all[k - 2].value : 0;
    movement[k] = movement[k - 1] + square(all[k].value - all[k - 1].value - before);
  }
  std::size_t best = 0;
  for (std::size_t k = 0; k + count < all.size(); ++k) {
    if (movement[k + count] - movement[k] > movement[best + count] - movement[best]) best = k;
  }
  return {all[best].time, all[best + count].time};
}

double fit_hyperparameters(Problem& problem, double first_step) {
  constexpr double kLastStep = 0.25;
  const bool ever_rests = std::ranges::any_of(problem.grid.cells, [](const Cell& c) { return c.rest_exposure > 0; });
  double cost = problem.fit().neg_log_likelihood + problem.parameters.neg_log_prior();
  double step = first_step;
  for (int round = 0; round < 12 && step >= kLastStep; ++round) {
    const double before = cost;
    for (std::size_t term = 0; term < NoiseParameters::kTerms; ++term) {
      const bool of_rest = term == NoiseParameters::kWhiteRest || term == NoiseParameters::kFastRest ||
                           term == NoiseParameters::kSlowAtRest;
      if (ever_rests || !of_rest) cost = improve_term(problem, term, step, cost);
    }
    if (cost > before - 3) step /= 2;
  }
  return cost;
}

NoiseParameters prepare_fit(Problem& problem, const std::optional<NoiseParameters>& earlier, bool model_is_known) {
  problem.parameters = earlier.value_or(NoiseParameters{});
  const std::vector<double> watts = problem.fit().watts;
  problem.weigh_timing(watts, Problem::Slope::kShared);
  const Interval stretch =
      most_informative_stretch(problem.readings, *problem.timeline, kEstimator.costs.sampled_readings);
  const auto learn = [&](double first_step) {
    Problem sample = problem.sample(stretch, watts);
    fit_hyperparameters(sample, first_step);
    return sample.parameters;
  };
  NoiseParameters for_draws = problem.parameters = learn(earlier ? kShortStep : kLongStep);
  inflate_variance(problem, watts, model_is_known ? 1 : kEstimator.thresholds.ordinary_innovation);
  // The jumps now count twice: in the noise that was learned, and in its inflation. That stays as a margin where they
  // may be the model's own misfit. Where marks tell of the large ones, the calm readings can show how calm they are.
  // With no marks, a jump may also hide between two of those.
  if (model_is_known && problem.timeline->has_regions()) {
    for_draws = learn(kShortStep);
  } else if (model_is_known) {
    const double usual = mean(problem.conditions.variance_inflation);
    for (double& factor : problem.conditions.variance_inflation) factor /= usual;
  }
  double& noise = for_draws.log_of[NoiseParameters::kNoise];
  noise = std::max(noise, noise_between_jumps(problem));
  return for_draws;
}

}  // namespace truewatt
