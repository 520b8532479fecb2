#include "analysis/bench/trial.hpp"

#include <algorithm>

#include "analysis/input/excerpt.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/statistics.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

/// Tells the fit when the devices were at work, in place of the command's own marks.
Measurement with_work_as_regions(Measurement recording, const std::vector<event::Work>& own) {
  Regions regions;
  const auto add = [&](const event::Head& work, const char* name) {
    regions.all.push_back({work.time, regions.names.intern(name)});
  };
  for (const event::Work& work : own) add(work, "work");
  for (const event::WarmUp& warm_up : recording.events_of<event::WarmUp>()) add(warm_up, "other work");
  for (const event::Work& work : recording.events_of<event::Work>()) {
    if (own.empty() || work.subject != own.front().subject || work.trial != own.front().trial) add(work, "other work");
  }
  recording.regions = std::move(regions);
  return recording;
}

/// Over evenly spread phases, the plain sum of a part-time sensor's readings is right whatever the work's rhythm,
/// which no fit can promise. The pauses are taken off at the power seen just after the work.
Energy sum_over_phases(const Measurement& recording, const Result& result, const ChannelResult& channel,
                       const Trial& trial) {
  constexpr double kPauseUncertainty = 0.2;  // a device may not settle to that power within a pause
  const SensorModel& model = channel.model;
  const Track& track = *std::ranges::find(recording.tracks, channel.channel.id, [](auto& t) { return t.channel.id; });
  const double rest_w =
      (track.series->read({result.window.end, result.window.end}).back().value - model.offset_w) / model.gain;
  const double raw_j = channel.usage.energy.value_or(Energy{}).raw_j;
  const double rest_s = result.window.length() - trial.duration_s;
  const double joules = (raw_j - model.offset_w * result.window.length()) / model.gain - rest_w * rest_s;
  Energy energy{joules, raw_j - rest_w * rest_s};
  const double nonlinear_j = kEstimator.priors.power_nonlinearity * std::abs(joules);
  const double both_j = std::hypot(nonlinear_j, kPauseUncertainty * rest_w * (trial.time.length() - trial.duration_s));
  energy.budget.add(ErrorSource::kNonlinearity, nonlinear_j);
  energy.budget.raise_to(ErrorSource::kPauses, {both_j, both_j});
  return energy;
}

Energy energy_of_shifted(const Measurement& recording, const Result& result, const Trial& trial) {
  Energy sum;
  for (const RegionResult::OnDevice& part : result.regions.at(0).by_device) {
    const ChannelResult* channel = result.channel_of(result.devices[part.device]);
    const bool can_sum = is_part_time(channel) && trial.phase_shifts >= static_cast<int>(protocol::kPhaseShifts);
    sum += can_sum ? sum_over_phases(recording, result, *channel, trial) : part.energy;
  }
  return sum.scaled(result.scaling.factor());
}

void note_status(const Result& result, Trial& trial) {
  for (const DeviceResult& device : result.devices) {
    if (!device.in_total) continue;
    if (device.status.contains(Quantity::kTemperature))
      trial.temperature_c = std::max(trial.temperature_c.value_or(0), device.status.at(Quantity::kTemperature).mean);
    if (device.status.contains(Quantity::kCoreClock))
      trial.clock_mhz = std::max(trial.clock_mhz.value_or(0), device.status.at(Quantity::kCoreClock).most);
    trial.power_bound = trial.power_bound || (device.clock_events & kPowerCapEvents) != 0;
    trial.too_hot = trial.too_hot || (device.clock_events & kThermalEvents) != 0;
  }
}

}  // namespace

bool is_part_time(const ChannelResult* channel) {
  return channel != nullptr && is_power(channel->channel.quantity) &&
         channel->model.unobserved_fraction(channel->model.period_s) > kEstimator.thresholds.part_time;
}

TrialStudy study_trial(const Measurement& recording, const event::Trial& event, const std::string& region,
                       const AnalysisOptions& options) {
  TrialStudy study{{.time = event.time, .phase_shifts = event.phase_shifts}};
  Trial& trial = study.trial;
  const auto work = recording.events_of<event::Work>(event.subject, event.trial);
  for (const event::Work& stretch : work) {
    trial.duration_s += stretch.time.length();
    trial.iterations += stretch.iterations;
    trial.output_tokens += stretch.output_tokens;
  }
  if (!region.empty()) {
    study.result = analyze_measurement(excerpt(recording, event.time), options);
    const auto found = std::ranges::find(study.result.regions, region, &RegionResult::name);
    const RegionResult own = found == study.result.regions.end() ? RegionResult{} : *found;
    trial.energy.gross = own.energy;
    trial.duration_s = own.duration_s;
    trial.iterations = static_cast<double>(own.count);
  } else if (work.size() > 1) {
    const Interval with_tail{event.time.start, event.time.end + event.tail_s};
    study.result = analyze_measurement(excerpt(with_work_as_regions(recording, work), with_tail), options);
    trial.energy.gross = energy_of_shifted(recording, study.result, trial);
  } else {
    study.result = analyze_measurement(excerpt(with_work_as_regions(recording, work), event.time), options);
    trial.energy.gross = study.result.total.energy.value_or(Energy{});
  }
  note_status(study.result, trial);
  study.part_time = std::ranges::any_of(
      study.result.devices, [&](auto& d) { return d.in_total && is_part_time(study.result.channel_of(d)); });
  return study;
}

std::optional<Energy> study_idle(const Measurement& recording, Interval time, const AnalysisOptions& options) {
  const Result result = analyze_measurement(excerpt(with_work_as_regions(recording, {}), time), options);
  for (const DeviceResult& device : result.devices) {
    if (!device.in_total || device.device.kind != DeviceKind::kGpu) continue;  // a CPU always runs something
    const auto busy = device.status.find(Quantity::kUtilization);
    if (busy != device.status.end() && busy->second.least > 3) return std::nullopt;
    for (const Track& track : recording.tracks) {
      if (track.channel.device != device.device.id || !is_power(track.channel.quantity)) continue;
      std::vector<double> watts;
      track.series->scan(time, [&](const Sample& sample) { watts.push_back(sample.value); });
      if (quantile(watts, 0.85) > 1.25 * quantile(watts, 0.15)) return std::nullopt;
    }
  }
  if (!result.total.energy || !result.complete) return std::nullopt;
  return result.total.energy->scaled(1 / time.length());
}

std::optional<bool> is_warm(const Measurement& recording, const std::vector<std::string>& devices, Interval warm_up) {
  std::optional<bool> warm;
  for (const std::string& device : devices) {
    if (const Track* track = recording.find(device, Quantity::kTemperature))
      warm = warm.value_or(true) && has_levelled_off(track->series->read(warm_up), warm_up);
  }
  return warm;
}

}  // namespace truewatt
