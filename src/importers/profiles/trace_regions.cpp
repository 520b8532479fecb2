#include "importers/profiles/trace_regions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/profiles/owners.hpp"

namespace truewatt {
namespace {

/// When the trace's origin is on the measurement's clock, if the two have anything in common.
std::optional<double> origin_within(const Measurement& measurement, std::int64_t origin_ns) {
  constexpr std::int64_t kNsPerS = 1'000'000'000;
  const std::int64_t whole = origin_ns / kNsPerS;
  const auto whole_s = static_cast<double>(whole);
  const double fraction_s = static_cast<double>(origin_ns % kNsPerS) * 1e-9;
  const TimeAxis& axis = measurement.axis;
  if (whole_s > kYear2001S)
    return axis.time_of(
        {.spelling = Stamp::Spelling::kDateTime, .whole_s = whole_s, .fraction_s = fraction_s, .offset_s = 0},
        measurement.span().middle());
  // It counts from the machine's start. So does a recording, and a log of bare numbers may.
  if (measurement.command) return whole_s + fraction_s - measurement.command->since_boot_s;
  if (axis.unix_origin_s()) return std::nullopt;
  return axis.time_of({.whole_s = whole_s + fraction_s, .unit_s = 1});
}

std::string trace_range(const ProfileTrace& trace, Interval time) {
  const double origin_s = static_cast<double>(trace.origin_ns) * 1e-9;
  const bool is_dated = origin_s > kYear2001S;
  const TimeAxis axis = TimeAxis::starting_at(
      {is_dated ? Stamp::Spelling::kDateTime : Stamp::Spelling::kNumber, std::floor(origin_s)}, 1);
  const double fraction_s = origin_s - std::floor(origin_s);
  return fmt::format("{}, which runs from {} to {} {},", trace.file, axis.format(fraction_s + time.start),
                     axis.format(fraction_s + time.end), is_dated ? "UTC" : "s after its machine started");
}

/// Puts the regions, which have the trace's times, on the measurement's clock.
void move_onto_clock(std::span<Region> regions, const ProfileTrace& trace, const Measurement& measurement,
                     const RegionClock& clock) {
  Interval all{kForever, -kForever};
  for (const Region& region : regions)
    all = {std::min(all.start, region.time.start), std::max(all.end, region.time.end)};
  const auto origin = origin_within(measurement, trace.origin_ns);
  const Interval span = measurement.span();
  if (!origin && !clock.find_shift && !clock.has_shift) {
    throw Error(
        fmt::format("{} has another clock than {}, which runs from {} to {}", trace_range(trace, all), measurement.file,
                    measurement.axis.format(span.start), measurement.axis.format(span.end)),
        "let --align match them, or give how long after the log's start the first kernel ran, such as --shift 2.5s");
  }
  const auto move_by = [&](double seconds) {
    for (Region& region : regions) region.time = region.time.moved(seconds);
    return seconds;
  };
  double moved_s = move_by(origin.value_or(span.start - all.start) + clock.shift_s);
  if (clock.find_shift) moved_s += move_by(clock.find_shift(regions));
  require_within(measurement, all.moved(moved_s), trace_range(trace, all),
                 "give the log of the same run, from before the trace starts until after it ends; --shift or --align "
                 "moves the trace");
}

/// The `device` of regions, by the trace's number of a GPU.
std::map<int, int> match_gpus(const ProfileTrace& trace, Measurement& measurement,
                              const std::vector<std::string>& given) {
  std::map<int, int> device_of;
  for (const ProfileTrace::Work& work : trace.work) device_of[work.gpu] = kEveryDevice;
  const std::vector<Device>& devices = measurement.devices;
  const bool has_gpus = std::ranges::count(devices, DeviceKind::kGpu, &Device::kind) > 0;
  std::vector<int> gpus;
  for (int i = 0; i < std::ssize(devices); ++i) {
    if (!has_gpus || (devices[i].kind == DeviceKind::kGpu && !devices[i].left_out)) gpus.push_back(i);
  }
  // A lone meter's column need not say what it measures.
  if (!has_gpus && given.empty()) return device_of;
  const auto find = [&](const auto& matches) {
    return static_cast<int>(std::ranges::find_if(devices, matches) - devices.begin());
  };
  if (!given.empty() && given.size() != device_of.size())
    throw UsageError(
        fmt::format("--trace-gpus names {} GPUs, and {} has work on {}", given.size(), trace.file, device_of.size()),
        "name one for each, in the trace's order");
  std::vector<std::string> guesses;
  std::size_t position = 0;
  bool any_found = false;
  for (auto& entry : device_of) {
    const int number = entry.first;
    const std::string name = given.empty() ? std::to_string(number) : given[position++];
    const auto address = trace.pci_addresses.find(number);
    int found = find([&](const Device& one) {
      return given.empty() && address != trace.pci_addresses.end() &&
             lower(one.identity.pci_address).ends_with(address->second);
    });
    const bool is_sure = found < std::ssize(devices) || !given.empty() || (gpus.size() == 1 && device_of.size() == 1);
    // A program numbers the GPUs that it can see, which a recording knows.
    const bool goes_by_order = given.empty() && ((gpus.size() == 1 && device_of.size() == 1) ||
                                                 (measurement.command && number >= 0 && number < std::ssize(gpus)));
    if (found == std::ssize(devices))
      found = goes_by_order ? gpus[gpus.size() == 1 ? 0 : number]
                            : find([&](const Device& one) { return one.id == name || one.id == "gpu" + name; });
    if (found == std::ssize(devices) && !given.empty())
      throw UsageError("--trace-gpus: there is no GPU " + quote(name),
                       "name it as the result of " + measurement.file + " does");
    const bool is_logged = found < std::ssize(devices);
    any_found = any_found || is_logged;
    entry.second = is_logged ? found : measurement.regions.all_but(std::vector(devices.size(), true));
    if (!is_logged || (!is_sure && gpus.size() != device_of.size()))
      guesses.push_back(
          fmt::format("{} {}", number, is_logged ? "is taken for " + devices[found].id : "was not measured"));
  }
  if (!any_found)
    throw Error(fmt::format("none of the GPUs of {} is in {}", trace.file, measurement.file),
                "name the log's GPU for each of the trace's, such as --trace-gpus 2,3");
  if (!guesses.empty())
    measurement.warnings.push_back({WarningCode::kAmbiguousDevices, trace.file,
                                    "its GPU " + join(guesses, ", and its GPU "),
                                    "CUDA_VISIBLE_DEVICES renumbers them; --trace-gpus names the right ones"});
  return device_of;
}

/// Gives the trace's names their numbers in the measurement as they are first used, and counts their calls.
class TraceNames {
 public:
  TraceNames(const ProfileTrace& trace, Regions& regions)
      : trace_(trace), regions_(regions), earlier_(regions.names.size()), number_of_(trace.names.size(), -1) {}

  int number_of(int name) {
    if (number_of_[name] >= 0) return number_of_[name];
    // The recording may have marks of that name, which are timed otherwise.
    const int known = regions_.names.find(trace_.names[name]);
    const int number = regions_.names.intern(trace_.names[name] + (known >= 0 && known < earlier_ ? " (trace)" : ""));
    regions_.traced[number].kind = trace_.kinds[name];
    return number_of_[name] = number;
  }

 private:
  const ProfileTrace& trace_;
  Regions& regions_;
  int earlier_;
  std::vector<int> number_of_;
};

void add_device_work(ProfileTrace& trace, const std::map<int, int>& device_of, Regions& regions) {
  TraceNames names(trace, regions);
  OwnerSearch search(trace);
  std::vector<bool> is_counted(trace.ranges.size(), false);
  std::map<std::pair<int, int>, int> owner_of;
  std::vector<int> seen;
  regions.all.reserve(regions.all.size() + trace.work.size());
  for (const ProfileTrace::Work& work : trace.work) {
    const auto add_time = [&](int name, bool is_new_call) {
      TracedName& traced = regions.traced[name];
      traced.calls += is_new_call ? 1 : 0;
      traced.device_s += work.time.length();
    };
    int owner = kNoOwner;
    seen.clear();
    for (const int range : search.ranges_around(work)) {
      const int own = trace.ranges[range].name;
      if (trace.kinds[own] >= RegionKind::kKernel || std::ranges::count(seen, own) > 0) continue;
      seen.push_back(own);
      const int name = names.number_of(own);
      add_time(name, !is_counted[range]);
      is_counted[range] = true;
      const auto [entry, is_new] = owner_of.try_emplace({owner, name}, static_cast<int>(regions.owners.size()));
      if (is_new) regions.owners.push_back({name, owner});
      owner = entry->second;
    }
    regions.all.push_back({.time = work.time,
                           .name = names.number_of(work.name),
                           .device = device_of.at(work.gpu),
                           .timing = Timing::kDevice,
                           .owner = owner});
    add_time(regions.all.back().name, true);
  }
}

}  // namespace

void add_trace(ProfileTrace trace, Measurement& measurement, const RegionClock& clock,
               const std::vector<std::string>& gpus, Timing of_ranges) {
  if (trace.work.empty() && trace.ranges.empty())
    throw Error(trace.file + " has no kernel, copy, operator or annotation",
                "let the profiler trace kernels, as with rocprofv3 --kernel-trace or nsys profile -t cuda,nvtx");
  Regions& regions = measurement.regions;
  const std::size_t earlier = regions.all.size();
  if (trace.work.empty()) {
    TraceNames names(trace, regions);
    for (const ProfileTrace::Range& range : trace.ranges)
      regions.all.push_back({.time = range.time, .name = names.number_of(range.name), .timing = of_ranges});
    // The analysis has a warning of its own for host timing.
    if (of_ranges != Timing::kHost && std::ranges::count(measurement.devices, DeviceKind::kGpu, &Device::kind) > 0)
      measurement.warnings.push_back({WarningCode::kHostTiming, trace.file,
                                      "it has no work on a GPU, so its ranges have the host's times",
                                      "if the program uses a GPU, let the profiler trace that too"});
  } else {
    add_device_work(trace, match_gpus(trace, measurement, gpus), regions);
  }
  move_onto_clock(std::span(regions.all).subspan(earlier), trace, measurement, clock);
}

}  // namespace truewatt
