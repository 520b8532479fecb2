#include "estimate/channel_estimate.hpp"

#include <algorithm>
#include <utility>

#include "core/base/statistics.hpp"
#include "estimate/budget.hpp"
#include "estimate/channel_pass.hpp"
#include "estimate/direct/long_sum.hpp"
#include "estimate/identify/aliasing.hpp"
#include "estimate/identify/queue.hpp"
#include "estimate/method.hpp"

namespace truewatt {
namespace {

Probe identify_sensor(const Series& series, const Timeline& timeline, const ChannelRequest& request,
                      ChannelEstimate& estimate) {
  const auto& costs = kEstimator.costs;
  // How far queued work lies behind its marks is each device's own affair.
  const bool takes_prior = request.effort == Effort::kFast && request.marks == MarkTiming::kPrompt;
  const bool is_long_log = request.is_unbroken_log && static_cast<double>(series.size()) > 3 * costs.probed_polls;
  Probe probe = probe_channel(series, request.rules, request.prior.expected().period_s, timeline,
                              takes_prior || is_long_log ? costs.glanced_polls : costs.probed_polls);
  probe.filter_matters = !takes_prior && !(is_long_log && request.peak_range.length() > series.span().length() / 2);
  const Timeline unmarked;
  estimate.model = choose_model(probe, request.prior, takes_prior ? unmarked : timeline, request.marks);
  estimate.expected = unrefined_estimate(probe, request.prior);
  estimate.period_contradicted = probe.period_contradicted;
  estimate.spacing_s = probe.readings.spacing_s;
  estimate.age_range_s = probe.readings.age_range_s();
  return probe;
}

/// Aliasing that the probe shows is taken to go on throughout.
PassResult pass_by_long_sum(const LongSum& sum, const Timeline& timeline, const ChannelRequest& request,
                            const Readings& probed, const SensorModelEstimate& sensor) {
  std::vector<double> values;
  for (const Reading& reading : probed.all) values.push_back(reading.value);
  const Aliasing aliasing = find_aliasing(probed, values, sensor.model, quantile(values, 0.95));
  const double missed_w = aliasing.excess.energy(probed.span().start, probed.span().end) / probed.span().length();
  const auto readings = static_cast<std::size_t>(request.peak_range.length() / probed.spacing_s);
  PassResult result{sum.estimates(sensor, probed.spacing_s, probed.resolution),
                    (sum.highest() - sensor.model.offset_w) / sensor.model.gain,
                    aliasing.period_s,
                    {Method::kLongSum, readings}};
  std::vector<Estimate>& estimates = result.estimates;
  for (std::size_t i = 0; i < estimates.size(); ++i)
    estimates[i].missed_j = missed_w * request.queries.windows()[i].length();
  estimates.insert(estimates.begin(), timeline.queries, estimates.front());  // with no regions, all is outside them
  return result;
}

/// The first model gives the figures, and the intervals span the others'.
void infer_under_each_model(const Timeline& timeline, const ChannelRequest& request, const auto& pass,
                            ChannelEstimate& out) {
  std::vector<Energy>& energies = out.of_query;
  for (const SensorModelEstimate& sensor : out.model.candidates) {
    const PassResult result = pass(sensor);
    out.alias_period_s = std::max(out.alias_period_s, result.alias_period_s);
    const bool is_first = &sensor == &out.model.candidates.front();
    if (is_first) energies.reserve(result.estimates.size());
    if (is_first) std::tie(out.peak_w, out.summary) = std::tie(result.peak_w, result.summary);
    for (std::size_t i = 0; i < result.estimates.size(); ++i) {
      Energy energy = budget_of(result.estimates[i], request);
      if (i > kEstimator.costs.itemised_queries && std::cmp_less(i, timeline.queries))
        energy = energy.without_sources();
      is_first ? energies.push_back(std::move(energy)) : span_alternative(energies[i], energy);
    }
  }
  std::move(energies.begin() + timeline.queries, energies.end(), std::back_inserter(out.of_window));
  energies.resize(timeline.queries);
}

ChannelEstimate estimate_queued(const Series& series, const Timeline& marks, const ChannelRequest& marked,
                                double stretch) {
  ChannelRequest request = marked;
  const WorkQueue queue(marks, stretch);
  for (Interval& time : request.queries[request.occurrences])
    time = {queue.device_time(time.start), queue.device_time(time.end)};
  request.marks = MarkTiming::kPrompt;
  ChannelEstimate estimate = estimate_channel(series, queue.on_device(), request);
  estimate.stretch = stretch;
  // The plain sum knows nothing of the queue.
  SensorModelEstimate plain = estimate.expected;
  plain.has_levels = false;
  const PassResult as_marked = pass_in_blocks(series, marks, marked, plain, estimate.spacing_s);
  auto sum = as_marked.estimates.begin();
  for (auto* energies : {&estimate.of_query, &estimate.of_window}) {
    for (Energy& energy : *energies) energy.raw_j = sum++->raw_j;
  }
  estimate.summary.basis = estimate.model.basis = ModelBasis::kQueue;
  return estimate;
}

}  // namespace

ChannelEstimate estimate_channel(const Series& series, const Timeline& timeline, const ChannelRequest& request) {
  ChannelEstimate estimate;
  std::optional<Probe> probe = identify_sensor(series, timeline, request, estimate);
  if (request.marks == MarkTiming::kQueued && probe->readings.all.size() >= kEstimator.thresholds.readings_to_judge) {
    const double stretch =
        find_stretch(*probe, timeline, estimate.model.candidates.front(), request.prior.expected().delay_s);
    if (stretch > 0) return estimate_queued(series, timeline, request, stretch);
  }
  std::optional<LongSum> sum;
  if (choose_method(series, request, probe->readings) == Method::kLongSum) {
    sum.emplace(series, request.rules, request.queries.windows());
  } else {
    probe.reset();  // the blocks need its memory
  }
  const auto pass = [&](const SensorModelEstimate& sensor) {
    return sum && probe ? pass_by_long_sum(*sum, timeline, request, probe->readings, sensor)
                        : pass_in_blocks(series, timeline, request, sensor, estimate.spacing_s);
  };
  infer_under_each_model(timeline, request, pass, estimate);
  estimate.summary.basis = estimate.model.basis;
  estimate.summary.models = estimate.model.tried();
  return estimate;
}

std::vector<Energy> estimate_unshifted(const Series& series, const Timeline& unmarked, const ChannelRequest& request,
                                       const ChannelEstimate& found) {
  ChannelEstimate again{.model = found.model};
  for (SensorModelEstimate& sensor : again.model.candidates) {
    sensor.model.delay_s = found.expected.model.delay_s;
    sensor.delay_sd_s = found.expected.delay_sd_s;
    sensor.has_levels = true;
  }
  const auto pass = [&](const SensorModelEstimate& sensor) {
    return pass_in_blocks(series, unmarked, request, sensor, found.spacing_s);
  };
  infer_under_each_model(unmarked, request, pass, again);
  return std::move(again.of_window);
}

std::vector<Energy> estimate_steps(const Series& series, const Timeline& timeline, ChannelRequest request,
                                   const ChannelEstimate& found, std::span<const Interval> steps) {
  const std::size_t first = timeline.queries + request.queries.add(steps).first;
  std::vector<Energy> energies(steps.size());
  const Timeline queued = found.stretch > 0 ? WorkQueue(timeline, found.stretch).on_device() : Timeline{};
  for (const SensorModelEstimate& sensor : found.model.candidates) {
    const PassResult result =
        pass_in_blocks(series, found.stretch > 0 ? queued : timeline, request, sensor, found.spacing_s);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      Energy energy = budget_of(result.estimates[first + i], request);
      if (&sensor != &found.model.candidates.front()) {
        span_alternative(energies[i], energy);
        energy = energies[i];
      }
      energies[i] = energy.without_sources();
    }
  }
  return energies;
}

}  // namespace truewatt
