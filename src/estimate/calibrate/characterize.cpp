#include "estimate/calibrate/characterize.hpp"

#include <algorithm>
#include <cmath>

#include "estimate/direct/running_sum.hpp"
#include "estimate/identify/refine.hpp"

namespace truewatt {
namespace {

ChannelCharacterization from_ticks(const Probe& probe) {
  ChannelCharacterization found{.model = {.period_s = probe.period_s},
                                .poll_s = probe.poll_s,
                                .noise_w = probe.readings.second_difference_noise()};
  if (probe.period_s > 0) found.jitter_s = probe.readings.jitter_s;
  return found;
}

std::vector<SensorModel> starting_models(const Probe& probe) {
  std::vector<SensorModel> models =
      probe.readings.counter ? std::vector<SensorModel>(1) : plausible_filters(probe.period_s);
  if (!probe.readings.counter) {
    std::erase_if(models,
                  [&](auto& model) { return model.width_s() == 0 || moves_too_fast_for(probe.readings, model); });
    // The known kinds leave a gap between a period and a second, which an unknown sensor may fall into.
    const double period = probe.period_s > 0 ? probe.period_s : probe.poll_s;
    models.push_back({.window_s = 3 * period});
    models.push_back({.lag_s = period});
  }
  for (SensorModel& model : models) model.period_s = probe.period_s;
  return models;
}

/// Keeps the first fit of each kind.
void note_fit(ChannelCharacterization& found, const SensorModel& model, double residual_rms_w) {
  if (model.width_s() == 0) return;
  auto& of_its_kind = model.window_s > 0 ? found.as_window : found.as_lag;
  if (!of_its_kind) of_its_kind = {model, residual_rms_w};
}

}  // namespace

ChannelCharacterization characterize_channel(const Probe& probe, const Timeline& timeline) {
  constexpr double kVagueWidthSd = 0.3;
  ChannelCharacterization found = from_ticks(probe);
  const double delay_sd = std::max(0.015, 0.25 * probe.period_s);
  std::vector<SensorModelEstimate> priors;
  for (const SensorModel& model : starting_models(probe))
    priors.push_back({model, delay_sd, kEstimator.priors.unknown_log_width_sd});
  found.width_sd = kVagueWidthSd;
  found.delay_sd_s = delay_sd;

  const Readings sample = refinement_sample(probe.readings, timeline, priors, 1200);
  const std::size_t edges = timeline.changes_in(sample.span());
  if (edges == 0) {
    found.model = priors.front().model;
    for (std::size_t i = 1; i < priors.size(); ++i) found.alternatives.push_back(priors[i].model);
    return found;
  }
  Refinement refinement = refine_models(timeline, sample, priors, true);
  if (!refinement.informative() || fits_poorly(refinement.candidates.front(), sample)) {
    const double shift = find_gross_shift(timeline, sample, priors.front().model);
    for (SensorModelEstimate& prior : priors) prior.model.delay_s = shift;
    Refinement shifted = shift != 0 ? refine_models(timeline, sample, priors, true) : refinement;
    if (shifted.candidates.front().neg_log_posterior < refinement.candidates.front().neg_log_posterior)
      refinement = std::move(shifted);
  }
  const SensorModelEstimate& best = refinement.candidates.front();
  found.model = best.model;
  found.precise = refinement.informative() && edges >= kEstimator.thresholds.edges_to_refine;
  for (const SensorModelEstimate& sensor : refinement.candidates) note_fit(found, sensor.model, sensor.residual_rms_w);
  if (found.precise) {
    found.width_sd = std::max(best.width_sd, 1e-4);
    found.delay_sd_s = std::hypot(best.delay_sd_s, sample.phase_sd_s);
    const std::vector<SensorModelEstimate> kept = plausible_models(refinement);
    for (std::size_t i = 1; i < kept.size(); ++i) found.alternatives.push_back(kept[i].model);
  } else if (!probe.readings.counter) {
    // All that the fit put down to the sensor may have been the load's own ramp.
    found.alternatives.push_back({probe.period_s, std::max(probe.period_s, probe.poll_s) / 4});
  }
  return found;
}

std::optional<ChannelCharacterization> characterize_against(const Probe& probe, const Reference& meter,
                                                            double reach_s) {
  constexpr double kMeterTolerance = 0.01;
  std::vector<ReferenceFit> fits;
  for (const SensorModel& start : starting_models(probe)) {
    if (const auto fit = fit_to_reference(probe.readings, meter, start, reach_s)) fits.push_back(*fit);
  }
  if (fits.empty()) return std::nullopt;
  std::ranges::sort(fits, {}, &ReferenceFit::residual_rms_w);
  const ReferenceFit& best = fits.front();
  const double mean_w = meter.curve.energy(meter.span.start, meter.span.end) / meter.span.length();
  if (best.residual_rms_w > 0.1 * best.model.gain * mean_w || best.model.gain < 0.2 || best.model.gain > 5)
    return std::nullopt;

  ChannelCharacterization found = from_ticks(probe);
  found.model = best.model;
  found.precise = true;
  found.width_sd = std::max(best.width_sd, 1e-4);
  found.delay_sd_s = best.delay_sd_s;
  found.tolerance = std::hypot(kMeterTolerance, best.gain_sd);
  for (const ReferenceFit& fit : fits) note_fit(found, fit.model, fit.residual_rms_w);
  const auto& other = best.model.window_s > 0 ? found.as_lag : found.as_window;
  if (other && other->residual_rms_w < 1.2 * best.residual_rms_w) found.alternatives.push_back(other->model);
  return found;
}

std::vector<double> energies_shown(const Readings& readings, const SensorModel& model,
                                   const std::vector<Interval>& windows) {
  std::vector<double> energies;
  energies.reserve(windows.size());
  for (const Interval& window : windows) energies.push_back(running_sum(readings, {model}, window).joules);
  return energies;
}

std::optional<double> loss_per_read(const Samples& counter_polls, const Readings& counter, const Readings& power,
                                    const SensorModel& power_model, const std::vector<Interval>& steady) {
  constexpr double kUnreadForS = 0.9;
  struct Sums {
    double counted_j = 0;
    double shown_j = 0;
    double seconds = 0;
    double reads = 0;
  };
  Sums read;
  Sums unread;
  const auto reads_until = [&](double time) {
    return static_cast<double>(std::ranges::lower_bound(counter_polls, time, {}, &Sample::time) -
                               counter_polls.begin());
  };
  for (const Interval& stretch : steady) {
    // Only updates that were seen to happen have a time exact enough.
    std::vector<Reading> exact = counter.subset(stretch).all;
    std::erase_if(exact, [&](const Reading& r) { return r.time_sd > 0.1 * counter.spacing_s + 0.002; });
    for (std::size_t k = 1; k < exact.size(); ++k) {
      const Interval between{exact[k - 1].time, exact[k].time};
      Sums& sums = between.length() > kUnreadForS ? unread : read;
      sums.counted_j += exact[k].value - exact[k - 1].value;
      sums.shown_j += energies_shown(power, power_model, {between}).front();
      sums.seconds += between.length();
      sums.reads += reads_until(between.end) - reads_until(between.start);
    }
  }
  if (read.seconds < kUnreadForS || unread.seconds < kUnreadForS || unread.counted_j <= 0) return std::nullopt;
  const double kept = (read.counted_j / read.shown_j) / (unread.counted_j / unread.shown_j);
  return (1 - kept) / (read.reads / read.seconds - kept * unread.reads / unread.seconds);
}

}  // namespace truewatt
