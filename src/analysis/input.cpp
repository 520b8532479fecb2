#include "analysis/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/presets.hpp"
#include "core/text.hpp"
#include "logs/csv_log.hpp"
#include "logs/regions_file.hpp"
#include "store/profile.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

using Channels = std::vector<Channel*>;

Device& device_of(std::vector<Device>& devices, const Channel& channel) {
  const auto found = std::ranges::find(devices, channel.device, &Device::id);
  if (found == devices.end()) throw Error("channel " + quote(channel.id) + " has no device", "copy the file again");
  return *found;
}

/// Terms describe one filter. They go to each device's first power channel, or to counters if there is no power.
void apply_terms(const ModelPrior& prior, const Channels& channels) {
  std::vector<std::string> done;
  for (Channel* channel : channels) {
    if (!is_power(channel->quantity) || std::ranges::count(done, channel->device) > 0) continue;
    channel->model = prior;
    done.push_back(channel->device);
  }
  if (!done.empty()) return;
  if (prior.candidates.front().width_s() > 0) {
    throw UsageError("window and lag describe power readings, and there are only energy counters here",
                     "leave those terms out of --sensor-model");
  }
  for (Channel* channel : channels) channel->model = prior;
}

void apply_preset(const Preset& preset, std::vector<Device>& devices, const Channels& channels) {
  const bool has_its_kind = std::ranges::count(devices, preset.kind, &Device::kind) > 0;
  for (Channel* channel : channels) {
    Device& device = device_of(devices, *channel);
    if (device.kind == DeviceKind::kOther && !has_its_kind) device.kind = preset.kind;
    if (device.kind == preset.kind || !has_its_kind || preset.kind == DeviceKind::kNode) {
      channel->model = preset.prior_for(channel->quantity);
    }
  }
}

void apply_profile(const std::string& path, const Channels& channels) {
  const std::vector<ProfileEntry> profile = read_profile(path);
  bool used = false;
  for (Channel* channel : channels) {
    const ProfileEntry* entry = find_entry(profile, *channel);
    if (entry != nullptr) channel->model = entry->prior;
    used = used || entry != nullptr;
  }
  if (!used) {
    throw Error(fmt::format("{} describes {}, and has no model for {}", printable(path),
                            name_of(profile.front().quantity), quote(channels.front()->origin)),
                "choose the profile's column with --column, or characterize this one");
  }
}

void apply_local_profiles(std::vector<Device>& devices, const Channels& channels) {
  for (Channel* channel : channels) {
    const std::string path = local_profile_path(device_of(devices, *channel));
    std::error_code ignored;
    if (path.empty() || !std::filesystem::exists(path, ignored)) continue;
    const std::vector<ProfileEntry> profile = read_profile(path);
    if (const ProfileEntry* entry = find_entry(profile, *channel)) channel->model = entry->prior;
  }
}

/// In a recording, --column chooses among channels: by id, by its last part, or by what they were read from.
void keep_only_channel(Measurement& recording, const std::string& wanted) {
  const auto is_other = [&](const Track& track) {
    const Channel& c = track.channel;
    const bool named = c.id == wanted || c.id.ends_with("/" + wanted) || c.origin == wanted;
    return !is_status(c.quantity) && !named;
  };
  std::vector<std::string> known;
  for (const Track& track : recording.tracks) {
    if (is_other(track)) known.push_back(printable(track.channel.id));
  }
  std::erase_if(recording.tracks, is_other);
  std::erase_if(recording.devices, [&](const Device& device) {
    return std::ranges::none_of(
        recording.tracks, [&](auto& t) { return t.channel.device == device.id && !is_status(t.channel.quantity); });
  });
  if (recording.devices.empty()) {
    throw Error(fmt::format("{} has no channel named {}", recording.file, quote(wanted)),
                "give --column one of " + join(known, ", "));
  }
}

}  // namespace

void apply_sensor_model(const std::string& spec, std::vector<Device>& devices, const Channels& channels) {
  std::error_code ignored;
  if (const Preset* preset = find_preset(spec)) {
    apply_preset(*preset, devices, channels);
  } else if (std::filesystem::exists(spec, ignored)) {
    apply_profile(spec, channels);
  } else if (contains(spec, "=")) {
    apply_terms(parse_model_terms(spec), channels);
  } else {
    throw UsageError("--sensor-model " + quote(spec) + " is an unknown preset, and there is no such profile file",
                     "use terms such as period=100ms,window=25ms, or one of " + preset_names());
  }
}

Measurement open_input(const std::string& path, const InputOptions& options) {
  const bool is_recording = looks_like_recording(path);
  if (is_recording && (!options.log.columns.empty() || options.log.interval_s)) {
    throw UsageError(printable(path) + " is a recording, which has its own columns and times",
                     "leave out --columns and --interval");
  }
  Measurement measurement = is_recording ? open_recording(path) : read_csv_log(path, options.log);
  if (is_recording && !options.log.column.empty()) keep_only_channel(measurement, options.log.column);

  Channels channels;
  for (Track& track : measurement.tracks) {
    if (!is_status(track.channel.quantity)) channels.push_back(&track.channel);
  }
  if (channels.empty()) throw Error(measurement.file + " has no power or energy channel", "copy the file again");
  if (!options.sensor_model.empty()) {
    apply_sensor_model(options.sensor_model, measurement.devices, channels);
  } else if (!is_recording) {
    apply_local_profiles(measurement.devices, channels);
  }
  if (!options.regions_file.empty()) add_regions_from_file(options.regions_file, measurement);
  return measurement;
}

}  // namespace truewatt
