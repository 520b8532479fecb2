#include "estimate/identify/choose_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"
#include "core/sensor/presets.hpp"
#include "estimate/identify/refine.hpp"
#include "estimate/model/grid.hpp"
#include "estimate/sampling/period.hpp"

namespace truewatt {
namespace {

EstimatorOptions::ModelSd uncertainty_of(const ModelPrior& prior) {
  constexpr auto kGiven = kEstimator.priors.given_model;
  if (prior.width_sd > 0)
    return {std::hypot(prior.delay_sd_s, kGiven.delay_s), std::hypot(prior.width_sd, kGiven.log_width)};
  if (prior.is_trusted()) return kGiven;
  return prior.source == ModelSource::kPreset ? kEstimator.priors.preset_model : kEstimator.priors.guessed_model;
}

/// A fitted shift of the marks replaces the usual lag, half its bound, as far as it is known.
double edge_lag(double shift_s, double shift_sd_s) {
  const auto& priors = kEstimator.priors;
  const double prior_var = square(priors.most_edge_lag_s / 2);
  return std::clamp(std::lerp(priors.edge_lag_s / 2, shift_s, prior_var / (prior_var + square(shift_sd_s))), 0.0,
                    priors.most_edge_lag_s);
}

ModelChoice choice_from(const Refinement& refinement, ModelBasis basis) {
  ModelChoice choice{plausible_models(refinement), basis};
  for (const SensorModelEstimate& sensor : refinement.candidates) {
    if (sensor.neg_log_posterior > refinement.ruled_out)
      choice.rejected.push_back({sensor.model, ModelFate::kRuledOut, sensor.neg_log_posterior});
  }
  return choice;
}

std::size_t changes_among(const Samples& polls) {
  std::size_t changes = 0;
  for (std::size_t i = 1; i < polls.size(); ++i) changes += polls[i].value != polls[i - 1].value ? 1 : 0;
  return changes;
}

Samples most_informative_polls(const Series& series, const Timeline& timeline, double most_polls) {
  constexpr int kPlacesToTry = 4;
  const Interval span = series.span();
  const double length = span.length() * most_polls / static_cast<double>(series.size());
  if (length >= span.length()) return series.read(span);
  if (timeline.changes_in(span) >= kEstimator.thresholds.edges_to_refine)
    return series.read(busiest_stretch(timeline, span, length));
  Samples best;
  for (int place = 0; place < kPlacesToTry; ++place) {
    const double start = span.start + (span.length() - length) * place / (kPlacesToTry - 1);
    Samples polls = series.read({start, start + length});
    if (best.empty() || changes_among(polls) > 2 * changes_among(best)) best = std::move(polls);
  }
  return best;
}

std::vector<SensorModelEstimate> prior_estimates(const Probe& probe, const ModelPrior& prior) {
  const Readings& readings = probe.readings;
  std::vector<SensorModel> models = prior.candidates;
  if (models.empty()) models = readings.counter ? std::vector<SensorModel>(1) : plausible_filters(probe.period_s);
  // A preset with the wrong period may be wrong in all else too.
  else if (probe.period_contradicted && !prior.is_trusted() && !readings.counter)
    std::ranges::copy(plausible_filters(probe.period_s), std::back_inserter(models));
  const auto sd = uncertainty_of(prior);
  // With the period unknown, so is the age of a reading.
  const double age_sd = probe.period_s > 0 ? 0 : std::min(probe.poll_s, kOldestUnknownReading) / 3;
  const double own_sd = readings.counter ? std::min(sd.delay_s, std::max(probe.period_s / 10, 5e-4)) : sd.delay_s;
  std::vector<SensorModelEstimate> candidates;
  for (SensorModel model : models) {
    model.period_s = probe.period_s;
    const double delay_sd = std::hypot(own_sd, readings.phase_sd_s, age_sd);
    candidates.push_back({model, delay_sd, sd.log_width, kEstimator.priors.edge_lag_s});
  }
  return candidates;
}

}  // namespace

Probe probe_channel(const Series& series, const PollRules& rules, double expected_period_s, const Timeline& timeline,
                    double most_polls) {
  const CleanPolls polls = clean_polls(most_informative_polls(series, timeline, most_polls), rules);
  const SettledPeriod period = polls.are_stamped ? SettledPeriod{median(time_steps(polls.samples))}
                                                 : settle_period(polls.samples, expected_period_s);
  return {recover_readings(polls, period.period_s, rules.counter), period.period_s, period.contradicted,
          median(time_steps(polls.samples))};
}

std::vector<SensorModel> plausible_filters(double period_s) {
  const double period = period_s > 0 ? period_s : kOldestUnknownReading;
  std::vector<SensorModel> models{{.window_s = period}, {.window_s = period / 4}, {.lag_s = period / 8}};
  if (period_s == 0) models.front() = {};  // perhaps a meter, which shows power as it is
  if (period < 0.05) models.push_back({.lag_s = 0.07});
  if (period_s == 0) models.push_back({.window_s = period});
  if (period < 0.5) models.push_back({.window_s = 1.05});
  if (period < 0.5) models.push_back({.lag_s = 0.83});
  if (period_s == 0) models.push_back({.lag_s = 1.3});
  return models;
}

Readings refinement_sample(const Readings& readings, const Timeline& timeline,
                           const std::vector<SensorModelEstimate>& candidates, double most_readings) {
  double closest = 0;
  for (const SensorModelEstimate& sensor : candidates) closest = std::max(closest, closest_readings_s(sensor.model));
  // A quick sensor needs more readings to span as many edges.
  const double spacing = std::max(readings.spacing_s, closest);
  const double length = std::clamp(10.0, most_readings * spacing, 3 * most_readings * spacing);
  const Readings sample = readings.subset(busiest_stretch(timeline, readings.span(), length), closest);
  return sample.all.size() > 1 ? sample : readings;
}

bool fits_poorly(const SensorModelEstimate& sensor, const Readings& sample) {
  std::vector<double> values;
  for (const Reading& reading : sample.all) values.push_back(reading.value / sensor.model.gain);
  return !sample.counter && sensor.residual_rms_w > kEstimator.thresholds.poor_fit * standard_deviation(values);
}

namespace {

ModelChoice narrow(std::vector<SensorModelEstimate> candidates, const Probe& probe, const ModelPrior& prior,
                   const Timeline& timeline) {
  const bool ranked = prior.ranked && !prior.candidates.empty();
  const Readings sample = refinement_sample(probe.readings, timeline, candidates);
  const std::size_t edges = timeline.changes_in(sample.span());
  if (edges >= kEstimator.thresholds.edges_to_refine) {
    std::vector<SensorModelEstimate> priors = candidates;
    if (prior.source == ModelSource::kGuess) {
      for (SensorModelEstimate& sensor : priors) sensor.width_sd = kEstimator.priors.unknown_log_width_sd;
    }
    const Refinement refinement = refine_models(timeline, sample, priors, !prior.is_trusted());
    // The two ends of the work can split it under a known filter, but cannot show the filter as well.
    if (refinement.informative() || (refinement.evidence == Evidence::kEndsAlone && prior.is_trusted())) {
      ModelChoice choice = choice_from(refinement, ModelBasis::kRefined);
      if (prior.is_trusted()) {
        SensorModelEstimate& sensor = choice.candidates.front();
        const double shift = sensor.model.delay_s - candidates.front().model.delay_s;
        // With the sensor's own delay known, a small shift may be the time that power takes to move.
        sensor.edge_lag_s = edge_lag(shift, std::hypot(sensor.delay_sd_s, sample.phase_sd_s));
        // Between two readings lie many edges, so none shows by itself how power moves.
        if (timeline.mean_segment_s(sample.span()) < sample.spacing_s)
          sensor.edge_lag_s += kEstimator.priors.edge_lag_s;
      }
      // Of work that is quicker than the filter, a small swing through a short one looks like a large swing through a
      // long one. So there, a preset stays plausible however far the fit has moved from it.
      const SensorModelEstimate& expected = candidates.front();
      const double moved = std::abs(std::log(choice.candidates.front().model.width_s() / expected.model.width_s()));
      if (prior.source == ModelSource::kPreset && moved > 2 * kZ95 * expected.width_sd &&
          timeline.mean_segment_s(sample.span()) < expected.model.width_s())
        choice.candidates.push_back(expected);
      return choice;
    }
    if (!prior.is_trusted() && std::ssize(timeline.labels) <= kEstimator.costs.levels_searched &&
        rank_models(timeline, sample, {candidates.front()}).evidence != Evidence::kEndsAlone) {
      // Marks that explain nothing may not move the estimate. The interval still reaches to what they would give.
      candidates.insert(candidates.begin(), candidates.front())->has_levels = false;
      return {candidates};
    }
  }
  if (edges > 0 && !ranked && candidates.size() > 1) {
    // A step or two can show which candidate is likeliest, but cannot rule out the others.
    const Refinement ranking = rank_models(timeline, sample, candidates);
    if (ranking.informative()) return {ranking.candidates, ModelBasis::kRanked};
  }
  if (!prior.candidates.empty() || edges >= kEstimator.thresholds.edges_to_refine) return {candidates};
  // Nothing tells the quick filters apart. A slow one moves energy so far that it needs evidence, and many marks
  // would give a wild split under each wrong one.
  const auto is_quick = [](const SensorModelEstimate& sensor) { return !is_slow(sensor.model); };
  const auto quick = std::ranges::find_if_not(candidates, is_quick) - candidates.begin();
  return {.candidates = candidates, .tied = std::max<std::size_t>(quick, 1)};
}

ModelChoice narrow_prior(const Probe& probe, const ModelPrior& prior, const Timeline& timeline) {
  const std::vector<SensorModelEstimate> expected = prior_estimates(probe, prior);
  if (probe.readings.all.size() < 2) return {expected};
  if (prior.is_trusted() || probe.readings.counter) return narrow(expected, probe, prior, timeline);
  const std::vector<SensorModelEstimate> known = prior_estimates(probe, {});
  Shape shape(probe.readings, std::span(known).first(probe.filter_matters ? known.size() : 0));
  const auto is_ruled_out = [&](const SensorModelEstimate& one) { return shape.rules_out(one.model); };
  std::vector<SensorModelEstimate> left = expected;
  std::erase_if(left, is_ruled_out);
  const bool is_overruled = left.empty();
  if (is_overruled) std::ranges::remove_copy_if(known, std::back_inserter(left), is_ruled_out);
  if ((is_overruled || prior.candidates.empty()) && shape.shows_long_window())
    left = prior_estimates(probe, nvidia_average());
  if (left.empty()) return narrow(expected, probe, prior, timeline);
  ModelChoice choice = narrow(left, probe, is_overruled ? ModelPrior{} : prior, timeline);
  if (is_overruled) choice.overruled_by = choice.candidates.front().model;
  for (const SensorModelEstimate& one : expected) {
    if (is_ruled_out(one))
      choice.rejected.push_back({one.model, is_slow(one.model) ? ModelFate::kTooSlow : ModelFate::kRuledOut});
  }
  return choice;
}

/// No fit can place edges that come by the hundred per reading, or by the handful under names too rare for a level.
bool edges_cannot_show(const Readings& readings, const Timeline& timeline) {
  constexpr std::size_t kManyLabels = 2000;
  const std::size_t most_per_reading = timeline.labels.size() > kManyLabels ? 4 : 200;
  return timeline.changes_in(readings.span()) > most_per_reading * readings.all.size();
}

/// Fits the time by which work follows its marks, as part of the delay. Nothing if the readings do not show it.
std::optional<ModelChoice> follow_queued_work(const Probe& probe, const ModelPrior& prior, const Timeline& timeline) {
  std::vector<SensorModelEstimate> candidates = prior_estimates(probe, prior);
  if (probe.readings.all.size() < kEstimator.thresholds.readings_to_judge) return std::nullopt;
  const Readings sample = refinement_sample(probe.readings, timeline, candidates);
  if (timeline.changes_in(sample.span()) < kEstimator.thresholds.edges_to_refine) return std::nullopt;
  const double shift = find_gross_shift(timeline, sample, candidates.front().model);
  for (SensorModelEstimate& sensor : candidates) {
    sensor.model.delay_s += shift;
    sensor.delay_sd_s = std::hypot(sensor.delay_sd_s, kQueueSdS / 2);
    if (prior.source == ModelSource::kGuess) sensor.width_sd = kEstimator.priors.unknown_log_width_sd;
  }
  const Refinement refinement = refine_models(timeline, sample, candidates, !prior.is_trusted());
  if (!refinement.informative() || fits_poorly(refinement.candidates.front(), sample)) return std::nullopt;
  return choice_from(refinement, ModelBasis::kQueue);
}

struct Alternative {
  SensorModelEstimate sensor;
  bool explains = false;  ///< it was fitted to many edges, and leaves little of the readings over
};

/// Tries every known kind of filter, and a gross shift of the marks, against a model that fits poorly.
std::optional<Alternative> find_alternative(const Probe& probe, const SensorModelEstimate& held,
                                            const Timeline& timeline) {
  std::vector<SensorModelEstimate> alternatives = prior_estimates(probe, {});
  std::erase_if(alternatives, [&](auto& alternative) { return moves_too_fast_for(probe.readings, alternative.model); });
  alternatives.push_back(alternatives.front());
  alternatives.back().model = held.model;
  const Readings sample = refinement_sample(probe.readings, timeline, alternatives);
  const SensorModelEstimate own = rank_models(timeline, sample, {held}).candidates.front();
  if (!fits_poorly(own, sample)) return std::nullopt;

  const bool few_edges = timeline.changes_in(sample.span()) < kEstimator.thresholds.edges_to_refine;
  for (SensorModelEstimate& alternative : alternatives) {
    alternative.model.gain = held.model.gain;
    alternative.model.offset_w = held.model.offset_w;
    if (!few_edges) alternative.width_sd = kEstimator.priors.unknown_log_width_sd;
  }
  if (const double shift = few_edges ? 0 : find_gross_shift(timeline, sample, held.model); shift != 0) {
    for (SensorModelEstimate alternative : std::vector(alternatives)) {
      alternative.model.delay_s += shift;
      alternatives.push_back(alternative);
    }
  }
  const Refinement other =
      few_edges ? rank_models(timeline, sample, alternatives) : refine_models(timeline, sample, alternatives, true);
  const SensorModelEstimate& best = other.candidates.front();
  const bool wins = other.informative() && overrules(best, own, sample);
  return wins ? std::optional(Alternative{best, !few_edges && !fits_poorly(best, sample)}) : std::nullopt;
}

}  // namespace

SensorModelEstimate unrefined_estimate(const Probe& probe, const ModelPrior& prior) {
  return prior_estimates(probe, prior).front();
}

ModelChoice choose_model(const Probe& probe, const ModelPrior& prior, const Timeline& timeline, MarkTiming marks) {
  if (probe.readings.all.empty() || edges_cannot_show(probe.readings, timeline))
    return narrow_prior(probe, prior, Timeline{});
  if (auto followed = marks == MarkTiming::kQueued ? follow_queued_work(probe, prior, timeline) : std::nullopt)
    return std::move(*followed);
  ModelChoice choice = narrow_prior(probe, prior, timeline);
  if (!timeline.has_regions() || probe.readings.counter ||
      probe.readings.all.size() < kEstimator.thresholds.readings_to_judge)
    return choice;
  const auto better = find_alternative(probe, choice.candidates.front(), timeline);
  if (!better) return choice;
  if (prior.source != ModelSource::kGuess) choice.overruled_by = better->sensor.model;
  // What the user gave still makes the estimate, but the interval reaches to what the readings say.
  if (!better->explains || prior.is_trusted()) {
    choice.candidates.push_back(better->sensor);
    return choice;
  }
  // Their scores come from another sample, and cannot be compared with its own.
  std::vector<TriedModel> rejected = choice.tried();
  for (TriedModel& one : rejected) one = {one.model, std::max(one.fate, ModelFate::kRuledOut)};
  return {{better->sensor}, ModelBasis::kOverruled, std::move(rejected), choice.overruled_by};
}

std::vector<TriedModel> ModelChoice::tried() const {
  std::vector<TriedModel> all;
  for (const SensorModelEstimate& sensor : candidates) {
    all.push_back({sensor.model, all.size() < tied ? ModelFate::kChosen : ModelFate::kPlausible});
    const bool is_of_other_sample = basis != ModelBasis::kOverruled && overruled_by && &sensor == &candidates.back();
    if (basis != ModelBasis::kPrior && !is_of_other_sample) all.back().neg_log_posterior = sensor.neg_log_posterior;
  }
  std::ranges::copy(rejected, std::back_inserter(all));
  return all;
}

}  // namespace truewatt
