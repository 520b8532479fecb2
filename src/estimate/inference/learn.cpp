#include "estimate/inference/learn.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/inference/level_fit.hpp"
#include "estimate/inference/smoother.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kSampleReadings = 500;

double surprise_at(Problem& problem, std::size_t term, double log_value) {
  const double kept = std::exchange(problem.wander.log_of[term], log_value);
  const double surprise = problem.fit().surprise + problem.wander.surprise();
  problem.wander.log_of[term] = kept;
  return surprise;
}

/// Steps one term for as long as that helps. Returns the new surprise.
double improve_term(Problem& problem, std::size_t term, double step, double surprise) {
  constexpr double kWorthwhile = 0.02;
  for (const double direction : {1.0, -1.0}) {
    bool moved = false;
    while (true) {
      const double next = Wander::clamped(term, problem.wander.log_of[term] + direction * step);
      const double there = next == problem.wander.log_of[term] ? surprise : surprise_at(problem, term, next);
      if (!(there < surprise - kWorthwhile)) break;
      problem.wander.log_of[term] = next;
      surprise = there;
      moved = true;
    }
    if (moved) break;
  }
  return surprise;
}

/// Each size raised by about one standard deviation of what the readings say of it.
Wander upper_wander(Problem& problem, double surprise) {
  Wander upper = problem.wander;
  for (std::size_t term = 0; term <= Wander::kNoise; ++term) {
    for (const double step : {1.2, 0.6, 0.3, 0.15}) {
      if (surprise_at(problem, term, problem.wander.log_of[term] + step) > surprise + 0.6) continue;
      upper.log_of[term] += step;
      break;
    }
  }
  return upper;
}

/// A few large jumps of power can hide the sensor's noise from the likelihood. Through a filter that spans many
/// readings, what the calm ones flicker by can only be noise.
double noise_between_jumps(const Problem& problem) {
  const auto noise_w = problem.readings.flicker();
  if (!noise_w || problem.model.width_s() < 4 * problem.readings.spacing_s || problem.timeline->has_regions())
    return -kForever;
  return std::log(*noise_w / problem.model.gain / problem.conditions.scale_w + 1e-12);
}

/// Where the readings move most, or the labels change most.
Interval liveliest_stretch(const Problem& problem) {
  const auto& all = problem.readings.all;
  const Interval span = problem.readings.span();
  if (all.size() <= kSampleReadings * 3 / 2) return span;
  if (problem.timeline->changes_in(span) > 2) {
    return busiest_stretch(*problem.timeline, span, kSampleReadings * problem.readings.spacing_s);
  }
  std::vector<double> movement(all.size(), 0);
  for (std::size_t k = 2; k < all.size(); ++k) {
    const double before = problem.readings.counter ? problem.data[k - 1] - problem.data[k - 2] : 0;
    movement[k] = movement[k - 1] + square(problem.data[k] - problem.data[k - 1] - before);
  }
  std::size_t best = 0;
  for (std::size_t k = 0; k + kSampleReadings < all.size(); ++k) {
    if (movement[k + kSampleReadings] - movement[k] > movement[best + kSampleReadings] - movement[best]) best = k;
  }
  return {all[best].time, all[best + kSampleReadings].time};
}

/// Real loads jump now and then, which one size of wander for the whole stretch would smear out and understate.
/// Around readings that it fails to predict, the wander is made as much larger as it takes.
void find_unrest(Problem& problem, const std::vector<double>& watts) {
  constexpr double kOrdinary = 4;  // squared standard deviations
  Variances variances;
  work_out_variances(problem.grid, problem.wander, problem.conditions, variances);
  const Smoother smoother(problem.grid, variances);
  const std::size_t count = problem.data.size();
  Lanes misses(count, 1);
  if (problem.levels.count() <= kFewLevels) {
    std::ranges::copy(problem.data, misses[0]);
    smoother.whiten(misses);
    std::ignore = LevelFit(smoother, problem.levels, problem.data, problem.level_sd_w()).take_levels_from(misses);
  } else {
    std::ranges::copy(problem.residuals(watts), misses[0]);
    smoother.whiten(misses);
  }
  std::vector<double>& unrest = problem.conditions.unrest;
  unrest.assign(count, 1);
  for (std::size_t k = 0; k < count; ++k) {
    const double excess = square(misses[k][0]) - kOrdinary;
    if (excess <= 0) continue;
    unrest[k] += excess;
    if (k > 0) unrest[k - 1] += excess / 4;
    if (k + 1 < count) unrest[k + 1] += excess / 4;
  }
}

}  // namespace

double learn_wander(Problem& problem, double first_step) {
  constexpr double kLastStep = 0.25;
  const bool ever_rests = std::ranges::any_of(problem.grid.cells, [](const Cell& c) { return c.rest_exposure > 0; });
  double surprise = problem.fit().surprise + problem.wander.surprise();
  double step = first_step;
  for (int round = 0; round < 12 && step >= kLastStep; ++round) {
    const double before = surprise;
    for (std::size_t term = 0; term < Wander::kTerms; ++term) {
      const bool of_rest = term == Wander::kWhiteRest || term == Wander::kSwingRest || term == Wander::kDriftAtRest;
      if (ever_rests || !of_rest) surprise = improve_term(problem, term, step, surprise);
    }
    if (surprise > before - 3) step /= 2;
  }
  return surprise;
}

Wander prepare_fit(Problem& problem, const std::optional<Wander>& earlier) {
  problem.wander = earlier.value_or(Wander{});
  const std::vector<double> watts = problem.fit().watts;
  problem.weigh_timing(watts, Problem::Slope::kShared);
  Problem sample = problem.sample(liveliest_stretch(problem), watts);
  const double surprise = learn_wander(sample, earlier ? 0.4 : 1.5);
  Wander upper = upper_wander(sample, surprise);
  problem.wander = sample.wander;
  upper.log_of[Wander::kNoise] = std::max(upper.log_of[Wander::kNoise], noise_between_jumps(problem));
  if (problem.levels.count() > kFewLevels) {
    // The pattern was fitted to these very readings, so it leaves less of them unexplained than the truth would.
    const auto readings = static_cast<double>(problem.data.size());
    const double free_share = std::max(1 - problem.levels.count() / readings, 0.1);
    for (std::size_t term = 0; term <= Wander::kNoise; ++term) upper.log_of[term] -= std::log(free_share) / 2;
  }
  find_unrest(problem, watts);
  return upper;
}

}  // namespace truewatt
