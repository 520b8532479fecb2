#include "analysis/measurement_analysis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/attribution/attribution.hpp"
#include "analysis/attribution/billing.hpp"
#include "analysis/attribution/kernel_group.hpp"
#include "analysis/attribution/nesting.hpp"
#include "analysis/attribution/process_shares.hpp"
#include "analysis/attribution/token_energy.hpp"
#include "analysis/device/containment.hpp"
#include "analysis/device/device_analysis.hpp"
#include "analysis/device/scaling.hpp"
#include "analysis/device/selection.hpp"
#include "analysis/input/excerpt.hpp"
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/csv/regions_file.hpp"

namespace truewatt {
namespace {

Interval total_window(const Measurement& measurement, const AnalysisOptions& options) {
  Interval window = measurement.command ? measurement.command->time : measurement.window.value_or(measurement.span());
  const double start_s = window.start;
  const auto read = [&](const std::string& text, std::string_view flag, double& end) {
    if (text.empty()) return;
    const Interval span = measurement.span();
    std::optional<double> time = measurement.axis.parse(text, span.middle());
    if (const auto given = leading_number(text); !time && given) {
      if (const auto unit_s = seconds_per(trim(given->rest))) time = start_s + given->number * *unit_s;
    }
    if (!time) {
      throw UsageError(
          fmt::format("{} {} is not a time as {} spells them", flag, quote(text), measurement.file),
          "write it like '" + measurement.axis.format(span.start) + "', or like 3s for a time after its start");
    }
    require_within(measurement, {*time, *time}, fmt::format("{} {}", flag, quote(text)));
    end = *time;
  };
  read(options.from, "--from", window.start);
  read(options.to, "--to", window.end);
  if (window.length() <= 0 && !(options.from.empty() && options.to.empty())) {
    throw UsageError("--from and --to leave no time between them", "give a --from that comes before --to");
  }
  return window;
}

/// Each thread holds a block's worth of memory, so a plain run keeps to one.
std::size_t threads_for(const Measurement& measurement, const AnalysisOptions& options) {
  constexpr std::size_t kMostThreads = 4;
  const bool light = measurement.command && measurement.regions.all.empty() && !options.curve;
  return light || options.one_thread ? 1 : kMostThreads;
}

/// Devices that see the same regions share one timeline.
class Timelines {
 public:
  Timelines(const Measurement& measurement, const Exclusions& left_out, Interval window) {
    const Regions& regions = measurement.regions;
    const auto command = measurement.command_time();
    std::vector<bool> has_own(left_out.size(), false);
    for (const Region& region : regions.all) {
      if (region.device >= 0) has_own.at(region.device) = true;
    }
    for (const std::vector<bool>& hidden : regions.hidden) {
      for (std::size_t device = 0; device < hidden.size(); ++device)
        has_own[device] = has_own[device] || hidden[device];
    }
    for (std::size_t device = 0; device < left_out.size(); ++device) {
      const bool in_total = !left_out[device];
      const int key = has_own[device] ? static_cast<int>(device) : in_total ? -1 : -2;
      if (!built_.contains(key)) {
        std::vector<Region> seen;
        std::ranges::copy_if(regions.all, std::back_inserter(seen),
                             [&](auto& r) { return regions.covers(r.device, device, in_total); });
        built_[key] = build_timeline(std::move(seen), regions.names.size(), window, command, regions.owners);
      }
      of_device.push_back(&built_[key]);
    }
  }
  std::vector<const Timeline*> of_device;

 private:
  std::map<int, Timeline> built_;
};

Boundary boundary_of(const std::vector<DeviceResult>& devices) {
  const auto all_are = [&](DeviceKind kind, DeviceKind or_kind) {
    return std::ranges::all_of(
        devices, [&](auto& d) { return !d.in_total || d.device.kind == kind || d.device.kind == or_kind; });
  };
  if (std::ranges::any_of(devices, [](auto& d) { return d.in_total && d.device.topology.includes_cpu; }))
    return Boundary::kComponents;
  if (all_are(DeviceKind::kGpu, DeviceKind::kGpu)) return Boundary::kGpu;
  if (all_are(DeviceKind::kCpu, DeviceKind::kMemory)) return Boundary::kCpu;
  return all_are(DeviceKind::kNode, DeviceKind::kNode) ? Boundary::kNode : Boundary::kComponents;
}

void add_up(Result& result) {
  result.total = {.mean_w = 0, .peak_w = 0};
  result.above_idle.emplace();
  for (const DeviceResult& device : result.devices) {
    if (device.in_total) add_part(result, device.usage, device.above_idle);
  }
  if (!result.total.energy) {
    result.warnings.push_back({WarningCode::kSnapshot, "",
                               "there is one reading per device, which gives power but no energy",
                               "log over time, as with nvidia-smi -lms 20"});
    return;
  }
  if (result.outside_regions) result.outside_regions->ceiling_j = result.total.energy->high_j();
  if (!result.total.energy->resolved() &&
      std::ranges::count(result.warnings, WarningCode::kStuck, &Warning::code) == 0) {
    result.warnings.push_back({WarningCode::kUnresolved, "", "the readings cannot tell the total to within 20%",
                               "measure for longer, or repeat short work in a loop"});
  }
}

/// A virtual machine shows RAPL zones that never move. Without them the total has a narrower boundary, and is whole.
bool was_never_connected(const DeviceEstimate& estimate, const std::vector<DeviceEstimate>& all) {
  const auto is_live_sibling = [&](const DeviceEstimate& other) {
    return other.device.device.kind == estimate.device.device.kind && other.device.usage.energy;
  };
  return !estimate.device.device.topology.rapl_zone.empty() && std::ranges::none_of(all, is_live_sibling) &&
         std::ranges::count(estimate.warnings, WarningCode::kDeadCounter, &Warning::code) > 0;
}

/// A device with nothing to show leaves the total, and never counts as 0 J.
void drop_unread_devices(std::vector<DeviceEstimate>& estimates, Result& result) {
  const bool any_energy =
      std::ranges::any_of(estimates, [](auto& a) { return a.device.in_total && a.device.usage.energy; });
  const Warning* cause = nullptr;
  for (DeviceEstimate& estimate : estimates) {
    DeviceResult& device = estimate.device;
    if (!device.in_total || (any_energy ? device.usage.energy.has_value() : device.usage.mean_w.has_value())) continue;
    device.in_total = false;
    const bool slept = device.status.contains(Quantity::kAsleep) && device.status.at(Quantity::kAsleep).least > 0;
    device.device.left_out = Exclusion{slept ? Exclusion::Reason::kAsleep : Exclusion::Reason::kUnreadable};
    if (cause == nullptr && !estimate.warnings.empty()) cause = &estimate.warnings.front();
    if (slept || was_never_connected(estimate, estimates)) continue;
    result.complete = false;
    result.warnings.push_back(
        {WarningCode::kIncomplete, device.device.id, "it gave no usable readings, so the total leaves it out", ""});
  }
  if (std::ranges::any_of(estimates, [](auto& a) { return a.device.in_total; })) return;
  const std::string where = result.command ? "the sensors" : result.file;
  if (cause == nullptr)
    throw Error(where + " gave too few readings for any figure", "log power or energy at least twice");
  throw Error(fmt::format("{} gave no usable readings: {}: {}", where, cause->subject, cause->observation),
              cause->code == WarningCode::kFailedReads ? "this device or driver may not report that field; try another"
                                                       : cause->advice);
}

/// Leaves the total to the parts of the wholes that these warnings are about.
Measurement without(Measurement measurement, std::vector<Warning> impossible) {
  for (Warning& warning : impossible) {
    std::ranges::find(measurement.devices, warning.subject, &Device::id)->apart =
        Exclusion{Exclusion::Reason::kImpossible};
    warning.advice = "the total is of its parts; analyze --devices " + shell_word(warning.subject) + " overrules that";
    measurement.warnings.push_back(std::move(warning));
  }
  return measurement;
}

}  // namespace

void add_part(Result& sum, const Usage& usage, const std::optional<AboveIdle>& above_idle) {
  Usage& total = sum.total;
  const double more_w = usage.mean_w.value_or(0);
  const double all_w = total.mean_w.value_or(0) + more_w;
  if (all_w > 0) total.tolerance += (usage.tolerance - total.tolerance) * more_w / all_w;
  total.mean_w = all_w;
  total.peak_w = total.peak_w.value_or(0) + usage.peak_w.value_or(0);
  if (usage.energy) total.energy = total.energy.value_or(Energy{}) += *usage.energy;
  if (!sum.above_idle || !above_idle) return sum.above_idle.reset();
  sum.above_idle->idle_w += above_idle->idle_w;
  sum.above_idle->marginal += above_idle->marginal;
  sum.above_idle->after += above_idle->after;
}

namespace {

Result analyze_once(const Measurement& measurement, const AnalysisOptions& options) {
  const Selection selection = merge(options.selection, measurement.selection);
  Result result{.file = measurement.file,
                .format = measurement.format,
                .simulated = measurement.simulated,
                .axis = measurement.axis,
                .window = total_window(measurement, options),
                .host = measurement.host,
                .command = measurement.command,
                .is_of_experiment = measurement.plan.has_value(),
                .occurrences = list_occurrences(measurement.regions, options.each),
                .warnings = measurement.warnings,
                .inputs = measurement.inputs};
  result.complete = measurement.complete;
  if (measurement.command && !measurement.command->exit_status) {
    result.complete = false;
    result.warnings.push_back({WarningCode::kIncomplete, "",
                               "the recording stops before its command ended, and the figures cover only what it holds",
                               "it was killed, or is still running"});
  }
  const Exclusions left_out = select_devices(measurement.devices, selection, measurement.command.has_value());
  const Timelines timelines(measurement, left_out, result.window);

  std::vector<DeviceEstimate> estimates(measurement.devices.size());
  std::vector<std::vector<Energy>> of_stretches(estimates.size());
  in_parallel(estimates.size(), threads_for(measurement, options), [&](std::size_t device) {
    DeviceQuery query{measurement, measurement.devices[device], *timelines.of_device[device], result.window, {},
                      options};
    for (const Occurrence& occurrence : result.occurrences) {
      if (measurement.regions.covers(occurrence.device, device, !left_out[device]))
        query.occurrences.push_back(occurrence.time);
    }
    const std::size_t of_regions = query.occurrences.size();
    std::ranges::copy(process_stretches(measurement, query.device.id, result.window),
                      std::back_inserter(query.occurrences));
    estimates[device] = analyze_device(query);
    if (const std::span all(estimates[device].of_occurrence); all.size() > of_regions)
      of_stretches[device].assign(all.begin() + static_cast<std::ptrdiff_t>(of_regions), all.end());
    estimates[device].device.device.left_out = left_out[device];
    estimates[device].device.in_total = !left_out[device];
  });
  drop_unread_devices(estimates, result);
  attribute(measurement.regions, timelines.of_device, estimates, result);

  for (DeviceEstimate& estimate : estimates) {
    for (ChannelResult& channel : estimate.channels) {
      channel.in_total = estimate.device.in_total && channel.channel.id == estimate.device.channel;
      if (channel.channel.id == estimate.device.channel) channel.usage.energy = estimate.device.usage.energy;
      result.channels.push_back(std::move(channel));
    }
    result.complete = result.complete && (estimate.complete || !estimate.device.in_total);
    std::ranges::move(estimate.warnings, std::back_inserter(result.warnings));
    result.devices.push_back(std::move(estimate.device));
  }
  result.boundary = boundary_of(result.devices);
  std::vector<Warning> impossible = check_containment(result);
  if (!impossible.empty() && !selection.boundary && selection.devices.empty() && !selection.scaling.is_scaled())
    return analyze_once(without(measurement, std::move(impossible)), options);
  std::ranges::move(impossible, std::back_inserter(result.warnings));
  if (auto doubt = doubt_about_overlap(result.devices, selection)) {
    result.complete = false;
    result.warnings.push_back(std::move(*doubt));
  }
  add_up(result);
  apply_scaling(selection.scaling, result);
  add_sharing(measurement, of_stretches, result);
  if (options.nodes_with_tracks > 0) result.tracks = tracks_of(measurement, result);
  if (options.stacks) result.stacks = stacks_of(measurement.regions, result);
  return result;
}

}  // namespace

Result analyze_measurement(const Measurement& measurement, const AnalysisOptions& options) {
  Result result = analyze_once(measurement, options);
  // The errors of such kernels cancel, so their sum takes a query of its own.
  if (const auto grouped = with_unresolved_kernels_grouped(measurement, result))
    take_kernel_group(analyze_once(*grouped, {.from = options.from,
                                              .to = options.to,
                                              .selection = options.selection,
                                              .one_thread = options.one_thread,
                                              .effort = options.effort}),
                      result);
  if (measurement.requests) add_bill(measurement, options.resting_w, result);
  add_token_energy(
      measurement,
      [&](Interval part) {
        return analyze_once(excerpt(measurement, part), {.selection = options.selection}).total.energy;
      },
      result);
  return result;
}

}  // namespace truewatt
