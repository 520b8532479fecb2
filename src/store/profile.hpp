#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"

namespace truewatt {

/// The fitted model of one channel, as `characterize` wrote it.
struct ProfileEntry {
  std::string id;
  Quantity quantity = Quantity::kPower;
  ModelPrior prior;
  std::optional<double> safe_read_interval_s;  ///< for a counter that loses energy when it is polled
};

/// Throws an Error if the file is no profile.
std::vector<ProfileEntry> read_profile(const std::string& path);

/// The entry for this channel: of the same quantity, preferring the same id. Null if there is none.
const ProfileEntry* find_entry(const std::vector<ProfileEntry>& profile, const Channel& channel);

/// Where this user's profiles and the like are kept.
std::filesystem::path state_folder();
/// Where the profile of this very device under this very driver is kept. Empty if the device cannot be told from
/// others.
std::string local_profile_path(const Device& device);
/// Replaces the file in one step. Throws an Error.
void save_profile(const std::string& path, const std::string& json);

}  // namespace truewatt
