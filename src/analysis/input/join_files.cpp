#include "analysis/input/join_files.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/csv/regions_file.hpp"

namespace truewatt {
namespace {

void continue_track(Track& known, const Track& more) {
  known = {known.channel, chained(known.series, more.series), known.failed_reads + more.failed_reads};
}

bool has_kind(const Measurement& measurement, DeviceKind kind) {
  return std::ranges::count(measurement.devices, kind, &Device::kind) > 0;
}

/// A meter that does not say what it measures may well hold the other file's devices.
void set_unknown_meters_apart(Measurement& measurement) {
  if (!std::ranges::all_of(measurement.devices, [](auto& device) { return device.kind == DeviceKind::kOther; })) return;
  for (Device& device : measurement.devices) device.apart = Exclusion{Exclusion::Reason::kMayHoldOthers};
}

/// Gives the devices of `other` ids of their own where `whole` has the same.
void tell_apart(Measurement& whole, Measurement& other) {
  const std::string prefix = split(std::filesystem::path(other.file).filename().string(), '.').front() + ":";
  std::map<std::string, std::string> renamed;
  for (Device& device : other.devices) {
    const std::string& uuid = device.identity.key();
    const auto twin =
        std::ranges::find_if(whole.devices, [&](auto& known) { return !uuid.empty() && known.identity.key() == uuid; });
    const auto namesake = std::ranges::find(whole.devices, device.id, &Device::id);
    if (twin != whole.devices.end()) {
      device.apart = Exclusion{Exclusion::Reason::kSecondView, twin->id};
    } else if (namesake != whole.devices.end() && (uuid.empty() || namesake->identity.key().empty())) {
      whole.warnings.push_back({WarningCode::kAmbiguousDevices, device.id,
                                "two files have a device of this name at the same time, and both are counted",
                                "if they are one device, give only one of the files"});
    }
    std::string id = device.id;
    while (std::ranges::count(whole.devices, id, &Device::id) > 0) id.insert(0, prefix);
    renamed[device.id] = id;
  }
  for (Device& device : other.devices) {
    device.id = renamed[device.id];
    if (renamed.contains(device.parent)) device.parent = renamed[device.parent];
  }
  for (Track& track : other.tracks) {
    Channel& channel = track.channel;
    channel.id.replace(0, channel.device.size(), renamed[channel.device]);
    channel.device = renamed[channel.device];
  }
}

/// The total then covers both commands.
void join_commands(Measurement& whole, const Measurement& other, double offset_s) {
  if (!whole.command || !other.command) return;
  CommandRun& ours = *whole.command;
  const Interval theirs = other.command->time.moved(offset_s);
  if (theirs.start > ours.time.end || theirs.end < ours.time.start)
    throw Error(fmt::format("{} and {} are separate runs, one after the other", whole.file, other.file),
                "analyze each of them, or compare them with truewatt compare or report --against; if they ran at once "
                "on machines whose clocks differ, give --shift");
  ours.time = {std::min(ours.time.start, theirs.start), std::max(ours.time.end, theirs.end)};
  ours.stop_signal = std::max(ours.stop_signal, other.command->stop_signal);
  ours.merge_exit_status(*other.command);
}

}  // namespace

std::optional<double> offset_between(const Measurement& whole, const Measurement& other,
                                     const std::optional<TimeZone>& others_zone) {
  const TimeAxis& ours = whole.axis;
  const TimeAxis& theirs = other.axis;
  if (ours.unix_origin_s() && theirs.unix_origin_s() && !ours.day_first_origin_s && !theirs.day_first_origin_s)
    return theirs.unix_origin_s().value_or(0) - ours.unix_origin_s().value_or(0);
  if (theirs.spelling == TimeAxis::Spelling::kNumber && !theirs.unix_origin_s()) {
    const bool both_count = ours.spelling == TimeAxis::Spelling::kNumber && !ours.unix_origin_s();
    return both_count ? std::optional(theirs.origin_whole_s - ours.origin_whole_s) : std::nullopt;
  }
  const double origin = theirs.wall_origin_s.value_or(theirs.origin_whole_s);
  Stamp start{theirs.spelling == TimeAxis::Spelling::kTimeOfDay ? theirs.spelling : TimeAxis::Spelling::kDateTime,
              origin, theirs.origin_fraction_s};
  start.day_first_s = theirs.day_first_origin_s;
  if (theirs.unix_origin_s() && ours.unix_origin_s()) start.offset_s = 0;
  TimeAxis axis = ours;
  if (others_zone && !theirs.unix_origin_s()) axis.zone = *others_zone;
  return axis.time_of(start, whole.span().middle() - other.span().middle());
}

void join_file(Measurement& whole, Measurement other, double offset_s) {
  join_commands(whole, other, offset_s);
  for (Track& track : other.tracks) {
    track.series = moved(track.series, offset_s);
    track.as_written = moved(track.as_written, offset_s);
  }
  for (ProcessActivity& activity : other.processes) activity.time = activity.time.moved(offset_s);
  const Interval ours = whole.span();
  const Interval theirs = other.span();
  const bool overlap = theirs.start < ours.end && theirs.end > ours.start;
  const auto is_known = [&](const Device& device) {
    return std::ranges::any_of(whole.devices, [&](auto& known) {
      return known.id == device.id && known.identity.key() == device.identity.key();
    });
  };
  // A recording's total ends with its command, so what followed it would count for nothing.
  const bool continues =
      !overlap && !whole.command && theirs.length() > 0 && std::ranges::all_of(other.devices, is_known);
  if (!overlap && !continues && !other.devices.empty() && ours.length() + theirs.length() > 0) {
    const auto hours = hours_to_fit({theirs.middle(), theirs.middle()}, ours.widened(theirs.length() / 2));
    throw Error(fmt::format("{} runs from {} to {}, and does not meet {}, which runs from {} to {}", other.file,
                            whole.axis.format(theirs.start), whole.axis.format(theirs.end), whole.file,
                            whole.axis.format(ours.start), whole.axis.format(ours.end)),
                hours ? fmt::format("they would meet if it moved by {0:+g} h, as if they were in different time zones; "
                                    "give --timezone, or --shift {1}={0:+g}h",
                                    *hours, other.file)
                      : "give the difference between their clocks with --shift, or let --align find it");
  }
  if (!continues && !other.devices.empty()) {
    tell_apart(whole, other);
    const bool is_meter_beside_parts = has_kind(whole, DeviceKind::kNode) != has_kind(other, DeviceKind::kNode) ||
                                       has_kind(whole, DeviceKind::kOther) != has_kind(other, DeviceKind::kOther);
    if (has_kind(whole, DeviceKind::kOther) != has_kind(other, DeviceKind::kOther)) {
      set_unknown_meters_apart(whole);
      set_unknown_meters_apart(other);
    }
    if (is_meter_beside_parts && !whole.command && overlap) whole.window = whole.window.value_or(ours).within(theirs);
  }
  std::vector<int> position_of;
  for (Device& device : other.devices) {
    position_of.push_back(
        static_cast<int>(std::ranges::find(whole.devices, device.id, &Device::id) - whole.devices.begin()));
    if (!continues) whole.devices.push_back(std::move(device));
  }
  for (Track& track : other.tracks) {
    const auto known = std::ranges::find(whole.tracks, track.channel.id, [](auto& one) { return one.channel.id; });
    known == whole.tracks.end() ? whole.tracks.push_back(std::move(track)) : continue_track(*known, track);
  }
  for (const Region& region : other.regions.all) {
    whole.regions.all.push_back({region.time.moved(offset_s),
                                 whole.regions.names.intern(other.regions.names[region.name]),
                                 region.device >= 0 ? position_of.at(region.device) : kEveryDevice, region.timing});
  }
  if (other.requests) {
    Requests both = whole.requests ? *whole.requests : Requests{};
    for (Request one : other.requests->all) {
      one.time = one.time.moved(offset_s);
      if (one.first_token) *one.first_token += offset_s;
      both.add(one, other.requests->tenants[one.tenant], other.requests->models[one.model]);
    }
    whole.requests = std::make_shared<const Requests>(std::move(both));
  }
  whole.regions.add_work_of(other.regions);
  for (std::vector<bool>& hidden : whole.regions.hidden) hidden.resize(whole.devices.size());
  whole.file += " + " + other.file;
  whole.simulated = whole.simulated || other.simulated;
  whole.complete = whole.complete && other.complete;
  std::ranges::move(other.warnings, std::back_inserter(whole.warnings));
  std::ranges::move(other.inputs, std::back_inserter(whole.inputs));
  std::ranges::move(other.processes, std::back_inserter(whole.processes));
}

}  // namespace truewatt
