#include "importers/recording.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {

Measurement import_recording(const std::string& path, const LogOptions& options) {
  if (!options.columns.empty() || options.interval_s)
    throw UsageError(printable(path) + " is a recording, which has its own columns and times",
                     "leave out --columns and --interval");
  Measurement recording = open_recording(path);
  if (recording.tracks.empty())
    throw Error(printable(path) + " is the recording of a rank that left the sampling to another",
                "give the job's whole folder");
  if (!options.named.empty()) keep_only_channels(recording, options.named);
  return recording;
}

void keep_only_channels(Measurement& recording, const std::vector<std::string>& wanted) {
  const auto is_other = [&](const Track& track) {
    const Channel& c = track.channel;
    const bool named = std::ranges::any_of(
        wanted, [&](const std::string& one) { return c.id == one || c.id.ends_with("/" + one) || c.origin == one; });
    return !is_status(c.quantity) && !named;
  };
  std::vector<std::string> known;
  for (const Track& track : recording.tracks) {
    if (is_other(track)) known.push_back(printable(track.channel.id));
  }
  std::erase_if(recording.tracks, is_other);
  std::vector<int> position_of;
  for (Device& device : std::exchange(recording.devices, {})) {
    const bool is_read = std::ranges::any_of(
        recording.tracks, [&](auto& t) { return t.channel.device == device.id && !is_status(t.channel.quantity); });
    position_of.push_back(is_read ? static_cast<int>(recording.devices.size()) : -1);
    if (is_read) recording.devices.push_back(std::move(device));
  }
  const Regions before{.hidden = std::exchange(recording.regions.hidden, {})};
  for (Region& region : recording.regions.all)
    region.device =
        recording.regions.carry_over(before, region.device, position_of, std::vector<bool>(recording.devices.size()));
  if (recording.devices.empty()) {
    throw OptionError(OptionError::Option::kColumn,
                      fmt::format("{} has no channel named {}", recording.file, quote(join(wanted, ", "))),
                      "give --column one of " + join(known, ", "));
  }
}

}  // namespace truewatt
