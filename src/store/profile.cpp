#include "store/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/draft_file.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kRemedy = "give a file written by truewatt characterize --json";

double number_in(const Json& object, const char* key, double otherwise) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? otherwise : found->get<double>();
}

SensorModel model_in(const Json& terms, const std::string& file) {
  const SensorModel model{number_in(terms, "period_s", 0), number_in(terms, "window_s", 0),
                          number_in(terms, "lag_s", 0),    number_in(terms, "delay_s", 0),
                          number_in(terms, "gain", 1),     number_in(terms, "offset_w", 0),
                          number_in(terms, "fall_s", 0)};
  check_model(model, file);
  return model;
}

ProfileEntry entry_in(const Json& channel, const std::string& path) {
  ProfileEntry entry{channel.value("id", "")};
  const bool counter = channel.value("kind", "") == "counter" || entry.id.ends_with("energy");
  entry.quantity =
      from_name<Quantity>(channel.value("quantity", "")).value_or(counter ? Quantity::kEnergy : Quantity::kPower);
  entry.prior = {.source = ModelSource::kProfile,
                 .name = fs::path(path).filename(),
                 .candidates = {model_in(channel.at("sensor_model"), printable(path))},
                 .tolerance = std::clamp(number_in(channel, "tolerance", kUncalibratedTolerance), 0.0, 1.0),
                 .width_sd = std::clamp(number_in(channel, "width_sd", 0), 0.0, 1.0),
                 .delay_sd_s = std::clamp(number_in(channel, "delay_sd_s", 0), 0.0, 60.0)};
  for (const Json& alternative : channel.value("rival_models", Json::array())) {
    entry.prior.candidates.push_back(model_in(alternative, printable(path)));
  }
  if (const double safe = number_in(channel, "safe_read_hz", 0); safe > 0) entry.safe_read_interval_s = 1 / safe;
  return entry;
}

}  // namespace

fs::path state_folder() {
  const auto from = [](const char* variable) {
    const char* value = std::getenv(variable);
    return fs::path(value == nullptr ? "" : value);
  };
  if (!from("TRUEWATT_STATE_DIR").empty()) return from("TRUEWATT_STATE_DIR");
  if (!from("XDG_STATE_HOME").empty()) return from("XDG_STATE_HOME") / "truewatt";
  return from("HOME").empty() ? "/var/lib/truewatt" : from("HOME") / ".local/state/truewatt";
}

std::vector<ProfileEntry> read_profile(const std::string& path) {
  constexpr std::uintmax_t kLargest = 16U << 20U;
  std::error_code failure;
  std::ifstream file(path);
  if (!file || fs::file_size(path, failure) > kLargest) {
    throw Error(printable(path) + " is not a readable file of at most 16 MiB", kRemedy);
  }
  try {
    const Json json = Json::parse(file);
    const std::string schema = json.value("schema", "truewatt.profile/1");
    if (schema != "truewatt.profile/1") {
      throw Error(fmt::format("{} has the schema {}", printable(path), quote(schema)),
                  schema.starts_with("truewatt.profile/") ? "upgrade truewatt" : kRemedy);
    }
    std::vector<ProfileEntry> entries;
    for (const Json& channel : json.at("channels")) entries.push_back(entry_in(channel, path));
    if (entries.empty()) throw Error(printable(path) + " has no channels", kRemedy);
    return entries;
  } catch (const Json::exception& error) {
    const std::string_view why = error.what();
    throw Error(fmt::format("{} is not a profile:{}", printable(path), printable(why.substr(why.find(']') + 1, 200))),
                kRemedy);
  }
}

const ProfileEntry* find_entry(const std::vector<ProfileEntry>& profile, const Channel& channel) {
  const ProfileEntry* best = nullptr;
  int best_score = 0;
  for (const ProfileEntry& entry : profile) {
    const bool either_unknown = entry.quantity == Quantity::kPower || channel.quantity == Quantity::kPower;
    const bool could_be = either_unknown && is_power(entry.quantity) && is_power(channel.quantity) &&
                          entry.quantity != Quantity::kSampledPower && channel.quantity != Quantity::kSampledPower;
    const int match = entry.quantity == channel.quantity ? 4 : could_be ? 2 : 0;
    const int score = match > 0 && entry.id == channel.id ? match + 1 : match;
    if (score > best_score) std::tie(best, best_score) = std::pair(&entry, score);
  }
  return best;
}

std::string local_profile_path(const Device& device) {
  if (device.identity.key().empty() || device.driver.empty()) return "";
  std::string name = device.identity.key() + "_" + device.driver;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return state_folder() / "profiles" / (name.substr(0, 200) + ".json");
}

void save_profile(const std::string& path, const std::string& json) try {
  fs::create_directories(fs::path(path).parent_path());
  DraftFile draft(path);
  draft.out() << json;
  draft.replace_target();
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot save the profile as {}: {}", printable(path), error.code().message()),
              "set TRUEWATT_STATE_DIR to a writable folder");
}

}  // namespace truewatt
