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
  const bool takes_prior = (request.effort == Effort::kFast && request.marks == MarkTiming::kPrompt) ||
                           request.rules.steps != Steps::kPolled;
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

/// The tied models give the figures, and the intervals span all.
std::vector<Energy> under_each_model(const ModelChoice& choice, const ChannelRequest& request, const auto& pass,
                                     const auto& is_itemised) {
  std::vector<Energy> energies;
  std::vector<Spread> spreads;
  for (std::size_t model = 0; model < choice.candidates.size(); ++model) {
    const std::vector<Estimate> estimates = pass(choice.candidates[model]);
    energies.reserve(estimates.size());
    if (choice.candidates.size() > 1) spreads.resize(estimates.size());
    for (std::size_t i = 0; i < estimates.size(); ++i) {
      const Energy energy = budget_of(estimates[i], request);
      if (model == 0) energies.push_back(is_itemised(i) ? energy : energy.without_sources());
      if (!spreads.empty()) spreads[i].add(energy, model < choice.tied ? 1 / static_cast<double>(choice.tied) : 0);
    }
  }
  for (std::size_t i = 0; i < spreads.size(); ++i) spreads[i].apply_to(energies[i]);
  return energies;
}

void infer_under_each_model(const Timeline& timeline, const ChannelRequest& request, const auto& pass,
                            ChannelEstimate& out) {
  const auto estimates_under = [&](const SensorModelEstimate& sensor) {
    PassResult result = pass(sensor);
    out.alias_period_s = std::max(out.alias_period_s, result.alias_period_s);
    if (&sensor == &out.model.candidates.front())
      std::tie(out.peak_w, out.summary) = std::tie(result.peak_w, result.summary);
    return std::move(result.estimates);
  };
  std::vector<Energy>& energies = out.of_query;
  energies = under_each_model(out.model, request, estimates_under, [&](std::size_t i) {
    return i <= kEstimator.costs.itemised_queries || std::cmp_greater_equal(i, timeline.queries);
  });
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
  const Timeline queued = found.stretch > 0 ? WorkQueue(timeline, found.stretch).on_device() : Timeline{};
  const auto pass = [&](const SensorModelEstimate& sensor) {
    std::vector<Estimate> estimates =
        pass_in_blocks(series, found.stretch > 0 ? queued : timeline, request, sensor, found.spacing_s).estimates;
    estimates.erase(estimates.begin(), estimates.begin() + static_cast<std::ptrdiff_t>(first));
    return estimates;
  };
  return under_each_model(found.model, request, pass, [](std::size_t) { return false; });
}

}  // namespace truewatt
