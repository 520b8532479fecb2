#include "analysis/attribution/attribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <map>
#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

/// The usual time from one occurrence's start to the next, if they keep a rhythm.
std::optional<double> rhythm_of(const std::vector<Interval>& sorted) {
  if (sorted.size() < 10) return std::nullopt;
  std::vector<double> steps;
  for (std::size_t i = 1; i < std::min<std::size_t>(sorted.size(), 1000); ++i)
    steps.push_back(sorted[i].start - sorted[i - 1].start);
  const double usual = median(steps);
  return usual > 0 && quantile(steps, 0.75) - quantile(steps, 0.25) < 0.1 * usual ? std::optional(usual) : std::nullopt;
}

bool beats_against(double rhythm_s, const SensorModel& model) {
  if (model.period_s <= 0 || model.unobserved_fraction(model.period_s) < kEstimator.thresholds.part_time) return false;
  const double cycles = model.period_s / rhythm_s;
  return cycles > 0.45 && cycles < 4.5 && std::abs(std::remainder(cycles, cycles < 0.75 ? 0.5 : 1)) < 0.1;
}

/// A strict rhythm under a long filter shows only where it starts and stops, which is just where loads are least
/// regular. So the region may hold anything from half its fitted energy to that of its gaps as well.
void allow_for_any_split(Energy& energy, double duty) {
  const double gaps = std::clamp(1 / std::max(duty, 1e-3) - 1, 0.0, 1.0);
  energy.budget.raise_to(ErrorSource::kStrictRhythm, {gaps * energy.best_j() / 2, gaps * energy.best_j()});
}

double union_length(const std::vector<Interval>& sorted) {
  double length = 0;
  double reached = -kForever;
  for (const Interval& time : sorted) {
    length += std::max(time.end - std::max(time.start, reached), 0.0);
    reached = std::max(reached, time.end);
  }
  return length;
}

/// Each name's time, as the mean over the hosts that ran it.
std::vector<double> durations_by_host(const Regions& regions, const std::vector<DeviceEstimate>& estimates) {
  std::map<int, std::string> host_of_place;
  std::map<std::pair<int, std::string>, std::vector<Interval>> times;
  for (const Region& region : regions.all) {
    const auto [host, is_new] = host_of_place.try_emplace(region.device);
    for (std::size_t device = 0; is_new && device < estimates.size(); ++device) {
      if (regions.covers(region.device, device, true)) host->second = estimates[device].device.device.identity.host;
    }
    times[{region.name, host->second}].push_back(region.time);
  }
  std::vector<double> durations(regions.names.size());
  std::vector<double> hosts(regions.names.size());
  for (auto& [key, own] : times) {
    std::ranges::sort(own, {}, &Interval::start);
    durations[key.first] += (union_length(own) - durations[key.first]) / ++hosts[key.first];
  }
  return durations;
}

/// While a device was not read, it may have drawn anything up to its peak.
void allow_for_unread_time(const Regions& regions, const std::vector<DeviceEstimate>& estimates, Result& result) {
  for (std::size_t device = 0; device < estimates.size(); ++device) {
    const DeviceEstimate& estimate = estimates[device];
    if (estimate.complete) continue;
    const double most_w =
        std::max(estimate.device.usage.peak_w.value_or(0), estimate.device.device.limits.default_w.value_or(0));
    const auto most_unread_j = [&](Interval time) {
      return most_w * (time.length() - time.within(estimate.read).length());
    };
    for (const Region& region : regions.all) {
      if (region.name >= std::ssize(result.regions) || !regions.covers(region.device, device, estimate.device.in_total))
        continue;
      const double unread_j = most_unread_j(region.time);
      result.regions[region.name].energy.budget.add_shift(ErrorSource::kUnreadTime, unread_j);
      result.regions[region.name].self.budget.add_shift(ErrorSource::kUnreadTime, unread_j);
      for (int at = region.owner; at != kNoOwner; at = regions.owners[at].outer)
        result.regions[regions.owners[at].name].energy.budget.add_shift(ErrorSource::kUnreadTime, unread_j);
    }
    for (Occurrence& one : result.occurrences) {
      if (one.measured() && regions.covers(one.device, device, estimate.device.in_total))
        one.energy.budget.add_shift(ErrorSource::kUnreadTime, most_unread_j(one.time));
    }
  }
}

/// No region within the total's window can have used more than its devices did.
void limit_to_the_whole(const std::vector<DeviceEstimate>& estimates, const std::vector<std::vector<Interval>>& times,
                        Result& result) {
  if (!std::ranges::all_of(estimates, &DeviceEstimate::complete)) return;
  for (std::size_t name = 0; name < result.regions.size(); ++name) {
    if (times[name].empty() || !std::ranges::all_of(times[name], [&](Interval time) {
          return time.start >= result.window.start && time.end <= result.window.end;
        }))
      continue;
    RegionResult& region = result.regions[name];
    double whole_j = 0;
    for (const RegionResult::OnDevice& part : region.by_device)
      whole_j += estimates[part.device].device.usage.energy.value_or(Energy{}).high_j();
    region.energy.ceiling_j = region.self.ceiling_j = whole_j;
  }
}

/// A trace's names have the counts and times that its profiler shows.
void tell_kinds(const Regions& regions, Result& result) {
  for (RegionResult& region : result.regions)
    region.kind = region.timing == Timing::kDevice ? RegionKind::kKernel : RegionKind::kMark;
  for (const auto& [name, traced] : regions.traced) {
    RegionResult& region = result.regions.at(name);
    region.kind = traced.kind;
    if (traced.calls > 0)
      std::tie(region.count, region.duration_s, region.timing) =
          std::tuple(traced.calls, traced.device_s, Timing::kDevice);
  }
}

void warn_of_unresolved(Result& result) {
  std::vector<std::string> names;
  std::size_t count = 0;
  for (const RegionResult& region : result.regions) {
    if (!region.energy.resolved() && ++count <= 3) names.push_back(quote(region.name));
  }
  if (count == 0) return;
  if (count > names.size()) names.push_back(fmt::format("{} more", count - names.size()));
  result.warnings.push_back({WarningCode::kUnresolved, "",
                             "the readings cannot tell the energy of " + join(names, ", ") + " to within 20%",
                             "repeat the work more often with random pauses, or make it longer"});
}

}  // namespace

std::vector<Occurrence> list_occurrences(const Regions& regions, const std::vector<std::string>& names) {
  std::vector<bool> wanted(regions.names.size(), false);
  for (const std::string& name : names) {
    const int number = regions.names.find(name);
    if (number < 0) {
      std::vector<std::string> known;
      for (int i = 0; i < regions.names.size(); ++i) known.emplace_back(regions.names[i]);
      throw UsageError("--each: there is no region named " + quote(name),
                       regions.all.empty()
                           ? "give the regions with --regions"
                           : did_you_mean(name, known) + "use a region's name, such as " + quote(regions.names[0]));
    }
    if (std::ranges::count(regions.owners, number, &Owner::name) > 0)
      throw UsageError(
          "--each: " + quote(name) + " covers only the kernels that it launched, and is no stretch of time",
          "name a kernel");
    wanted[number] = true;
  }
  std::vector<Occurrence> occurrences;
  for (const Region& region : regions.all) {
    if (wanted[region.name]) occurrences.push_back({region.name, region.device, region.time});
  }
  std::ranges::stable_sort(occurrences, {}, [](const Occurrence& o) { return o.time.start; });
  return occurrences;
}

void attribute(const Regions& regions, const std::vector<const Timeline*>& timelines,
               const std::vector<DeviceEstimate>& estimates, Result& result) {
  const int names = std::min(regions.names.size(), regions.first_context_name);
  if (regions.all.empty() || names == 0) return;
  result.regions.resize(names);
  std::vector<std::vector<Interval>> times(names);
  for (const Region& region : regions.all) {
    if (region.name >= names) continue;
    times[region.name].push_back(region.time);
    result.regions[region.name].timing = std::max(result.regions[region.name].timing, region.timing);
  }
  bool told_of_aliasing = false;
  for (int name = 0; name < names; ++name) {
    std::ranges::sort(times[name], {}, &Interval::start);
    RegionResult& region = result.regions[name];
    region.name = regions.names[name];
    region.count = times[name].size();
    if (regions.work.contains(name)) region.work = regions.work.at(name);
    region.duration_s = union_length(times[name]);
    const auto rhythm = rhythm_of(times[name]);
    for (std::size_t device = 0; device < estimates.size(); ++device) {
      const DeviceEstimate& estimate = estimates[device];
      if (estimate.of_query.empty()) continue;
      const bool hidden = rhythm && !estimate.edges_show && estimate.resolution_s > 0.8 * *rhythm;
      const auto with_uncertainty = [&](Energy energy) {
        if (hidden) allow_for_any_split(energy, region.duration_s / (*rhythm * static_cast<double>(region.count)));
        if (region.timing == Timing::kHost)
          energy.budget.add(ErrorSource::kHostMarks, estimate.host_mark_j * static_cast<double>(region.count));
        return energy;
      };
      // A trace's kernels that run side by side share that time, so that they add up.
      const auto traced = regions.traced.find(name);
      const bool shares =
          traced != regions.traced.end() && traced->second.kind >= RegionKind::kKernel && !times[name].empty();
      const Energy& fitted =
          estimate.of_query[shares ? timelines[device]->self_query(name) : Timeline::inclusive_query(name)];
      if (fitted.joules == 0 && fitted.max_deviation_j() == 0) continue;  // it never ran there
      const Energy inclusive = with_uncertainty(fitted);
      region.energy += inclusive;
      region.self += with_uncertainty(estimate.of_query[timelines[device]->self_query(name)]);
      region.by_device.push_back({static_cast<int>(device), inclusive.without_sources()});
      if (rhythm && beats_against(*rhythm, estimate.shape_model) && !estimate.device.from_counter &&
          !std::exchange(told_of_aliasing, true)) {
        result.warnings.push_back(
            {WarningCode::kAliasing, estimate.device.device.id,
             fmt::format("{} repeats every {}, nearly in step with the sensor's {} updates, so plain readings mislead",
                         quote(region.name), format_duration(*rhythm), format_duration(estimate.shape_model.period_s)),
             "the corrected figure allows for that; random pauses would make it surer still"});
      }
    }
  }

  const auto host_of = [](const DeviceEstimate& estimate) { return estimate.device.device.identity.host; };
  if (std::ranges::count(estimates, host_of(estimates.front()), host_of) < std::ssize(estimates)) {
    const std::vector<double> durations = durations_by_host(regions, estimates);
    for (int name = 0; name < names; ++name) result.regions[name].duration_s = durations[name];
  }

  tell_kinds(regions, result);

  const double stretch = std::ranges::max_element(estimates, {}, &DeviceEstimate::stretch)->stretch;
  const auto stretch_of = [&](const RegionResult& region) { return region.timing == Timing::kHost ? stretch : 0; };
  for (RegionResult& region : result.regions) region.duration_s *= 1 + stretch_of(region);
  for (Occurrence& occurrence : result.occurrences)
    occurrence.time.end += stretch_of(result.regions[occurrence.region]) * occurrence.time.length();

  Energy& outside = result.outside_regions.emplace();
  for (std::size_t device = 0; device < estimates.size(); ++device) {
    const DeviceEstimate& estimate = estimates[device];
    if (estimate.of_query.empty()) continue;
    if (estimate.device.in_total) outside += estimate.of_query[Timeline::kOutsideQuery];
    auto found = estimate.of_occurrence.begin();
    for (Occurrence& occurrence : result.occurrences) {
      if (found != estimate.of_occurrence.end() &&
          regions.covers(occurrence.device, device, estimate.device.in_total)) {
        occurrence.energy += *found++;
        if (result.regions[occurrence.region].timing == Timing::kHost)
          occurrence.energy.budget += ErrorBudget({.correlated_j = estimate.host_mark_j});
      }
    }
  }
  allow_for_unread_time(regions, estimates, result);
  limit_to_the_whole(estimates, times, result);
  warn_of_unresolved(result);
}

}  // namespace truewatt
