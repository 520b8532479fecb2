#include "analysis/input/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/input/alignment.hpp"
#include "analysis/input/join_files.hpp"
#include "core/base/error.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "core/sensor/presets.hpp"
#include "importers/csv/requests_file.hpp"
#include "importers/profiles/trace_regions.hpp"
#include "importers/recording.hpp"
#include "importers/registry.hpp"
#include "store/profile.hpp"

namespace truewatt {
namespace {

using Channels = std::vector<Channel*>;

Device& device_of(std::vector<Device>& devices, const Channel& channel) {
  const auto found = std::ranges::find(devices, channel.device, &Device::id);
  if (found == devices.end()) throw Error("channel " + quote(channel.id) + " has no device", "copy the file again");
  return *found;
}

Channels energy_channels(Measurement& measurement) {
  Channels channels;
  for (Track& track : measurement.tracks) {
    if (!is_status(track.channel.quantity)) channels.push_back(&track.channel);
  }
  return channels;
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

bool names_file(const std::string& name, const std::string& path) {
  return name == path || name == std::filesystem::path(path).filename();
}

template <typename Value>
std::optional<Value> setting_for(const PerFile<Value>& settings, const std::string& path, bool takes_default) {
  for (const auto& [name, value] : settings) {
    if (!name.empty() && names_file(name, path)) return value;
  }
  return takes_default && settings.contains("") ? std::optional(settings.at("")) : std::nullopt;
}

void require_files_named(const auto& settings, const std::string& flag, const std::vector<std::string>& paths) {
  for (const auto& entry : settings) {
    if (!entry.first.empty() && std::ranges::none_of(paths, [&](auto& path) { return names_file(entry.first, path); }))
      throw UsageError(flag + " names " + quote(entry.first) + ", which is not among the files",
                       "spell it as it is given");
  }
}

/// Among several files, --interval and --columns are meant for those that need them, and --column for those that have
/// it.
LogOptions options_needed(InputFile& file, const LogOptions& offered) {
  LogOptions own = offered;
  own.interval_s.reset();
  own.columns.clear();
  importer_for(file, own);
  for (std::set<OptionError::Option> met; offered.interval_s || !offered.columns.empty() || !offered.named.empty();) {
    try {
      InputFile sample = file.sample();
      importer_for(sample, own).read(sample, own);
      break;
    } catch (const OptionError& error) {
      if (!met.insert(error.option).second) return offered;
      if (error.option == OptionError::Option::kInterval) own.interval_s = offered.interval_s;
      if (error.option == OptionError::Option::kColumns) own.columns = offered.columns;
      if (error.option == OptionError::Option::kColumn) own.named.clear();
    } catch (const Error&) {
      return offered;  // reading it in full will tell the user
    }
  }
  return own;
}

std::vector<Measurement> import_all(const std::vector<std::string>& paths, const InputOptions& options) {
  std::vector<Measurement> files;
  LogOptions unused = options.log;
  for (const std::string& path : paths) {
    InputFile file(path, setting_for(options.encodings, path, true).value_or(""));
    LogOptions own = options.log;
    own.zone = setting_for(options.zones, path, true);
    if (paths.size() > 1) own = options_needed(file, own);
    Measurement& read = files.emplace_back(importer_for(file, own).read(file, own));
    if (!read.command) apply_local_profiles(read.devices, energy_channels(read));
    if (own.interval_s) unused.interval_s.reset();
    if (!own.columns.empty()) unused.columns.clear();
    // A recording has names of its own for its channels, and says itself if it lacks one.
    if (!own.named.empty() && !read.devices.empty() && read.inputs.empty()) unused.named.clear();
    for (const LogAccount& account : read.inputs) {
      std::erase_if(unused.named,
                    [&](const std::string& name) { return std::ranges::count(account.named, lower(name)) > 0; });
    }
  }
  if (unused.interval_s) throw UsageError("each of the files has its own times", "leave out --interval");
  if (!unused.columns.empty()) throw UsageError("each of the files names its own columns", "leave out --columns");
  if (!unused.named.empty())
    throw Error("none of the files has a power or energy column named " + quote(unused.named.front()),
                "leave out --column to see their names");
  return files;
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
                     did_you_mean(spec, split(preset_names(), ',')) +
                         "use terms such as period=100ms,window=25ms, or one of " + preset_names());
  }
}

void choose_channels_and_models(Measurement& recording, const InputOptions& options) {
  if (!options.log.named.empty()) keep_only_channels(recording, options.log.named);
  const Channels channels = energy_channels(recording);
  if (!options.sensor_model.empty() && !channels.empty())
    apply_sensor_model(options.sensor_model, recording.devices, channels);
}

Error out_of_memory(const std::vector<std::string>& paths) {
  return {
      "there is not enough memory" + (paths.empty() ? "" : " for " + describe_some(paths, 3)),
      "allow more, as with ulimit -v or the job's --mem; or give less at once: one --column, fewer regions, or a log "
      "that is split by time"};
}

Measurement open_input(const std::vector<std::string>& paths, const InputOptions& options) {
  std::vector<std::string> all = paths;
  for (const std::string& table : {options.regions_file, options.requests_file}) {
    if (!table.empty()) all.push_back(table);
  }
  require_files_named(options.shifts, "--shift", all);
  require_files_named(options.zones, "--timezone", all);
  require_files_named(options.encodings, "--encoding", all);
  if (std::ranges::count(all, "-") > 1) throw UsageError("standard input is given twice", "name a file");
  if (options.align && paths.size() == 1 && options.regions_file.empty() && !options.requests_file.empty())
    throw UsageError("--align does not move requests", "give how much later the log's clock is with --shift");
  if (all.size() == 1 && (options.align || !options.shifts.empty()))
    throw UsageError("--shift and --align move one file against another, and there is only one",
                     "add the other, or leave them out");
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    std::error_code ignored;
    if (std::any_of(paths.begin(), path,
                    [&](auto& earlier) { return std::filesystem::equivalent(earlier, *path, ignored); }))
      throw UsageError(printable(*path) + " is given twice, and would count twice", "give it once");
  }
  std::vector<Measurement> files = import_all(paths, options);
  // A recording's command is what the total covers, so its clock is the one to keep.
  const std::size_t lead =
      std::ranges::max_element(files, {}, [](auto& file) { return file.command           ? 2
                                                                  : file.devices.empty() ? 0
                                                                                         : 1; }) -
      files.begin();
  const auto shift_of = [&](const std::string& path) {
    return setting_for(options.shifts, path, path != paths.front()).value_or(0);
  };
  Measurement whole = std::move(files[lead]);
  if (whole.devices.empty())
    throw Error(whole.file + " tells of processes, but not of power", "give the output of nvidia-smi dmon beside it");
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (i == lead) continue;
    const double shift_s = shift_of(paths[i]) - shift_of(paths[lead]);
    const auto offset_s = offset_between(whole, files[i], setting_for(options.zones, paths[i], true));
    if (!offset_s && !options.align && options.shifts.empty()) {
      throw Error(fmt::format("the times of {} and of {} count from different starts", files[i].file, whole.file),
                  "let --align match them, or give how much later the one starts, such as --shift 0s");
    }
    double known_s = offset_s.value_or(0) + shift_s;
    if (options.align && !files[i].devices.empty()) known_s += align(whole, files[i], known_s);
    for (LogAccount& account : files[i].inputs) account.shift_s = known_s - offset_s.value_or(0);
    join_file(whole, std::move(files[i]), known_s);
  }

  const Channels channels = energy_channels(whole);
  if (channels.empty()) throw Error(whole.file + " has no power or energy channel", "copy the file again");
  if (!options.sensor_model.empty()) apply_sensor_model(options.sensor_model, whole.devices, channels);
  if (options.regions_file.empty() && !options.trace_gpus.empty())
    throw UsageError("--trace-gpus needs a trace", "give it with --regions");
  const auto clock_of = [&](const std::string& table) {
    const auto shift_s = setting_for(options.shifts, table, paths.size() == 1);
    return RegionClock{
        setting_for(options.zones, table, true), shift_s.value_or(0) - shift_of(paths[lead]), {}, shift_s.has_value()};
  };
  if (!options.requests_file.empty()) {
    LineReader lines(options.requests_file, setting_for(options.encodings, options.requests_file, true).value_or(""));
    add_requests(lines, whole, clock_of(options.requests_file), options.is_for_period);
  }
  if (options.regions_file.empty()) return whole;
  RegionClock clock = clock_of(options.regions_file);
  if (options.align && paths.size() == 1)
    clock.find_shift = [&](std::span<const Region> regions) {
      return align(whole, regions, printable(options.regions_file));
    };
  add_regions_or_trace(file_bytes(options.regions_file, name_of_file(options.regions_file)), options.regions_file,
                       setting_for(options.encodings, options.regions_file, true).value_or(""), whole, clock,
                       options.trace_gpus);
  return whole;
}

}  // namespace truewatt
