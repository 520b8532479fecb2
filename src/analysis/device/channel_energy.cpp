#include "analysis/device/channel_energy.hpp"

#include <cmath>

#include "core/base/error.hpp"
#include "estimate/budget.hpp"

namespace truewatt {
namespace {

PowerCurve missed_by(const ChannelStudy& study) {
  PowerCurve missed;
  for (const Interval& still : study.health.standstills) {
    missed.step(still.start, 0);
    missed.step(still.start, study.health.usual_w);
    missed.step(still.end, 0);
  }
  return missed;
}

/// A delay that was fitted to the marks holds whatever they are off by. That moves the regions, but not the windows.
void keep_windows_in_place(ChannelEstimate& estimate, const ChannelStudy& study, const DeviceQuery& query,
                           const DeviceWindows& windows) {
  // Slow polls that keep step with the updates all see readings of one age, which passes for a delay too.
  const double usual_shift_s = kZ95 * estimate.expected.delay_sd_s + estimate.age_range_s / 2;
  if (estimate.stretch == 0 && std::abs(estimate.shift_s()) <= usual_shift_s) return;
  const ChannelRequest request = request_for(study, query, windows);
  const Timeline unmarked = build_timeline({}, 0, windows.queries[windows.total], query.measurement.command_time());
  std::vector<Energy> other = estimate_unshifted(*study.track->series, unmarked, request, estimate);
  const double shifted_j = estimate[windows.total].joules;
  // Of a sensor that is not known at all, a long delay is likelier than wrong marks.
  const bool is_queued = request.marks == MarkTiming::kQueued;
  if (is_queued || !request.prior.candidates.empty()) std::swap(estimate.of_window, other);
  for (std::size_t i = 0; i < other.size() && !is_queued; ++i) span_alternative(estimate.of_window[i], other[i]);
  if (const double joules = estimate[windows.total].joules; joules > 0) {
    Energy& outside = estimate.of_query[Timeline::kOutsideQuery];
    const Energy as_fitted = outside;
    outside.joules += joules - shifted_j;
    span_alternative(outside, as_fitted);
  }
}

void note_model(ChannelStudy& study, const ChannelEstimate& estimate) {
  const ModelPrior& prior = study.track->channel.model;
  ChannelResult& result = study.result;
  result.fit = estimate.summary;
  result.model = estimate.model.candidates.front().model;
  result.model_refined = estimate.model.refined();
  for (const SensorModelEstimate& other : std::span(estimate.model.candidates).subspan(1))
    result.alternative_models.push_back(other.model);
  if (!prior.is_trusted()) return;
  const SensorModel& given = prior.candidates.front();
  result.mark_shift_s = result.model.delay_s - std::exchange(result.model.delay_s, given.delay_s);
  if (!estimate.period_contradicted && given.period_s > 0) result.model.period_s = given.period_s;
  result.model_refined = false;
}

/// How old the readings may be beyond what the fit allows for. One of unknown making may be as old as it has stood
/// still, and a mean over minutes was not waited for.
double stale_s(const ChannelStudy& study, const ChannelEstimate& estimate, const DeviceQuery& query) {
  const ModelPrior& prior = study.track->channel.model;
  const SensorModel& model = estimate.model.candidates.front().model;
  const PollHealth& health = study.health;
  if (!query.measurement.command || study.is_counter()) return 0;
  if (model.catch_up_s() > kLongestCatchUpS)
    return std::max(model.catch_up_s() - (health.span.end - query.window.end), 0.0);
  if (prior.source != ModelSource::kGuess || prior.candidates.empty()) return 0;
  const double renewed_s = health.changes > 1 ? health.change_s : health.longest_still.length();
  return renewed_s > 2 * model.period_s ? renewed_s : 0;
}

/// The total's own errors, which come from its two ends.
Energy total_of(const ChannelStudy& study, const ChannelEstimate& estimate, const DeviceQuery& query,
                const DeviceWindows& windows) {
  const double total_s = windows.queries[windows.total].length();
  const double idle_s = windows.queries[windows.idle].length();
  const double idle_w = idle_s > 0 ? estimate[windows.idle].best_j() / idle_s : 0;
  Energy total = estimate[windows.total];
  const double above_idle_w = std::max(total.best_j() / total_s - idle_w, 0.0);

  const bool is_short = !query.has_regions() && total_s <= 2 * estimate.spacing_s;
  if (is_short && !query.measurement.lone_command() && study.is_part_time()) {
    // It can fall wholly where the sensor does not look.
    total.budget.add(ErrorSource::kShortWindow, study.unobserved_fraction() * total.best_j());
  } else if (is_short && idle_s > 0 && total.low_j() == 0) {
    // The power before it is a better guess than what the fit makes of noise.
    const Reach reach{idle_w * total_s, std::max(total.high_j() - idle_w * total_s, 0.0)};
    total = {idle_w * total_s, total.raw_j};
    total.budget.add(ErrorSource::kBriefCommand, reach);
  }
  // A command idles as it starts and ends, which a part-time sensor can miss even though all its readings agree.
  if (idle_s > 0 && study.is_part_time())
    total.budget.add_shift(ErrorSource::kUnseenStart,
                           -above_idle_w * std::min(study.unobserved_fraction() * estimate.spacing_s, total_s));
  // A fit cannot tell on which side of the start a burst lies, but a device at rest has none of its own.
  if (idle_s > 0) {
    const double early_j = estimate[windows.lead].best_j() - idle_w * windows.queries[windows.lead].length();
    total.budget.add_shift(ErrorSource::kUnseenStart, std::max(early_j, 0.0));
  }
  const ChannelUncertainty& stated = study.track->channel.uncertainty;
  total.budget.add(ErrorSource::kReadingAge, 2 * stated.age_s * estimate.peak_w);
  total.budget.add(ErrorSource::kReadingAge, std::min(stale_s(study, estimate, query), total_s) *
                                                 std::max(estimate.peak_w, total.best_j() / total_s));
  total.budget.add_shift(ErrorSource::kTimeAxis,
                         -total.best_j() * stated.stretched_s / study.track->series->span().length());
  return total;
}

void set_usage(ChannelStudy& study, const Energy& energy, double peak_w, double seconds) {
  if (!std::isfinite(energy.joules) || !std::isfinite(energy.max_deviation_j())) {
    throw Error(study.track->channel.id + ": the readings cannot be fitted",
                "check the column's unit and --sensor-model");
  }
  if (energy.joules <= 0 && study.result.model.offset_w > 0) {
    throw UsageError(study.track->channel.id + ": the model's offset is larger than the readings",
                     "check --sensor-model");
  }
  Usage& usage = study.result.usage;
  usage.energy = energy;
  usage.mean_w = energy.best_j() / seconds;
  usage.peak_w = std::max(peak_w, energy.best_j() / seconds);
}

}  // namespace

ChannelRequest request_for(const ChannelStudy& study, const DeviceQuery& query, const DeviceWindows& windows) {
  const Interval total = windows.queries[windows.total];
  return {.rules = study.rules,
          .prior = study.track->channel.model,
          .queries = windows.queries,
          .peak_range = total,
          .seen = windows.is_partial ? total : kAllTime,
          .silences = study.silences,
          .missed = missed_by(study),
          .as_written = study.track->as_written.get(),
          .is_unbroken_log = !query.measurement.command && !query.has_regions() && study.health.gaps.empty(),
          .marks = query.mark_timing(),
          .effort = query.options.effort};
}

void allow_for_source(Energy& energy, const ChannelStudy& study, Interval total) {
  if (study.stuck && !study.is_counter())
    energy.budget.add(ErrorSource::kStuck,
                      study.health.longest_still.within(total).length() / total.length() * energy.best_j());
  energy.budget.add(ErrorSource::kStated, study.track->channel.uncertainty.stated_share * energy.best_j());
}

std::vector<Energy> estimate_study(ChannelStudy& study, const DeviceQuery& query, const DeviceWindows& windows) {
  ChannelRequest request = request_for(study, query, windows);
  const QuerySet::Many each = request.occurrences = request.queries.add(query.occurrences);
  ChannelEstimate& estimate = study.estimate.emplace(estimate_channel(*study.track->series, query.timeline, request));
  std::vector<Energy> of_occurrence(estimate[each].begin(), estimate[each].end());
  estimate.of_window.resize(each.first);
  keep_windows_in_place(estimate, study, query, windows);
  const Interval total = windows.queries[windows.total];
  for (auto* energies : {&estimate.of_query, &estimate.of_window, &of_occurrence}) {
    for (Energy& energy : *energies) allow_for_source(energy, study, total);
  }
  const double stale_j = std::min(stale_s(study, estimate, query), total.length()) * estimate.peak_w;
  for (auto* energies : {&estimate.of_query, &of_occurrence}) {
    for (Energy& energy : *energies) energy.budget.add(ErrorSource::kReadingAge, energy.joules > 0 ? stale_j : 0);
  }
  note_model(study, estimate);
  set_usage(study, total_of(study, estimate, query, windows), estimate.peak_w, total.length() - study.silent_s(total));
  return of_occurrence;
}

void estimate_sparse_study(ChannelStudy& study, const SparseCounter& counter, std::span<ChannelStudy* const> others,
                           const DeviceWindows& windows) {
  std::optional<Energy> best;
  double highest_j = kForever;
  double lost_j = 0;
  for (const ChannelStudy* other : others) {
    const ChannelEstimate& found = other->estimate.value();
    const Energy energy = counter.energy(found[windows.for_counter]);
    if (!best || energy.max_deviation_j() < best->max_deviation_j()) {
      best = energy;
      lost_j = counter.lost_j(found[windows.for_counter], kEstimator.priors.most_lost_per_read_s);
    }
    if (!other->is_part_time()) highest_j = std::min(highest_j, found[windows.total].high_j());
  }
  Energy energy = best.value_or(Energy{}).scaled(1 / study.result.model.gain);
  energy.raw_j *= study.result.model.gain;
  // Unless a profile or the power readings rule it out, each read may have cost the counter a little.
  const Channel& channel = study.track->channel;
  if (channel.model.source != ModelSource::kProfile || channel.poll_s > 1.01)
    energy.budget.add_shift(ErrorSource::kCounterReadLoss, std::clamp(highest_j - energy.high_j(), 0.0, lost_j));
  study.result.model.period_s = counter.period_s();
  study.result.fit = {Method::kSparseCounter, study.health.changes};
  set_usage(study, energy, 0, windows.queries[windows.total].length());
}

Energy rescaled(Energy part, double factor) {
  const double correlated_j = std::hypot(part.budget.sums().correlated_j, (factor - 1) * part.joules);
  if (factor != 1) part.budget.raise_to(ErrorSource::kRescaled, {correlated_j, correlated_j});
  part.joules *= factor;
  return part;
}

}  // namespace truewatt
