#include "importers/common/log_devices.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <set>
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"

namespace truewatt {
namespace {

/// Lower is better: a quick field needs the least undoing.
int rank_of(Quantity quantity) {
  return quantity == Quantity::kInstantPower ? 0 : quantity == Quantity::kAveragePower ? 2 : 1;
}

void keep_best_power_column(std::vector<Track>& tracks) {
  const auto is_better = [](const Track& a, const Track& b) {
    if (a.series->size() > 2 * b.series->size() || b.series->size() > 2 * a.series->size()) {
      return a.series->size() > b.series->size();
    }
    return rank_of(a.channel.quantity) < rank_of(b.channel.quantity);
  };
  std::map<std::string, Track> best;
  for (const Track& track : tracks) {
    if (!is_power(track.channel.quantity)) continue;
    Track& so_far = best.try_emplace(track.channel.device, track).first->second;
    if (is_better(track, so_far)) so_far = track;
  }
  std::erase_if(tracks, [&](const Track& t) {
    return is_power(t.channel.quantity) && t.series != best[t.channel.device].series;
  });
}

void warn_of_twins(Measurement& log) {
  std::set<std::pair<std::string, Quantity>> seen;
  for (const Track& track : log.tracks) {
    const Channel& channel = track.channel;
    if (is_status(channel.quantity) || seen.emplace(channel.device, channel.quantity).second) continue;
    log.warnings.push_back({WarningCode::kAmbiguousDevices, channel.device,
                            "column " + quote(channel.origin) + " is taken for a second view of it, and is not added",
                            "if it is another device, give it another name in the header"});
  }
}

void name_channels(std::vector<Track>& tracks) {
  std::map<std::string, int> power_columns;
  for (const Track& track : tracks) power_columns[track.channel.device] += is_power(track.channel.quantity) ? 1 : 0;
  for (Track& track : tracks) {
    Channel& channel = track.channel;
    const bool only_power = is_power(channel.quantity) && power_columns[channel.device] == 1;
    channel.id = fmt::format("{}/{}", channel.device, only_power ? "power" : name_of(channel.quantity));
  }
}

/// A meter that counts in whole watt-hours says less than its own power column does.
void drop_coarse_counters(Measurement& log) {
  constexpr std::size_t kFewestSteps = 200;
  std::set<std::string> with_power;
  for (const Track& track : log.tracks) {
    if (is_power(track.channel.quantity) && track.series->size() > 0) with_power.insert(track.channel.device);
  }
  std::erase_if(log.tracks, [&](const Track& track) {
    if (track.channel.quantity != Quantity::kEnergy || !with_power.contains(track.channel.device)) return false;
    std::size_t steps = 0;
    double last = 0;
    bool in_watt_hours = true;
    track.series->scan(kAllTime, [&](const Sample& sample) {
      steps += sample.value != std::exchange(last, sample.value) ? 1 : 0;
      in_watt_hours = in_watt_hours && std::abs(std::remainder(sample.value / 360, 1)) < 1e-6;
    });
    return in_watt_hours && steps < std::min(kFewestSteps, track.series->size());
  });
}

/// Hosts are named only where a log has several.
void drop_lone_host(Measurement& log) {
  const auto host_of = [](const Device& device) { return device.identity.host + ":"; };
  if (log.devices.empty()) return;
  const std::string host = host_of(log.devices.front());
  if (std::ranges::any_of(log.devices,
                          [&](auto& device) { return host_of(device) != host || !device.id.starts_with(host); }))
    return;
  for (Device& device : log.devices) {
    device.id.erase(0, host.size());
    if (device.parent.starts_with(host)) device.parent.erase(0, host.size());
    if (device.apart) device.apart->other.erase(0, host.size());
  }
  for (Track& track : log.tracks) track.channel.device.erase(0, host.size());
}

/// What a plug feeds can be switched off at any time.
void allow_plugs_to_be_off(std::vector<Device>& devices) {
  for (Device& device : devices) {
    const auto is_named = [&](const char* word) { return contains(lower(device.id), word); };
    if (device.kind == DeviceKind::kNode && std::ranges::any_of(std::array{"wall", "plug", "outlet", "pdu"}, is_named))
      device.topology.may_be_off = true;
  }
}

void add_presets(Measurement& log) {
  std::map<std::string, const Preset*> by_product;
  std::map<std::string, const Preset*> by_device;
  for (const Device& device : log.devices) {
    const auto [entry, is_new] = by_product.try_emplace(device.name + "\n" + device.driver, nullptr);
    if (is_new)
      entry->second = amd_preset(device.name) != nullptr
                          ? amd_preset(device.name)
                          : nvidia_preset(device.name, device.architecture, device.driver);
    by_device[device.id] = entry->second;
  }
  for (Track& track : log.tracks) {
    Channel& channel = track.channel;
    const Preset* preset = by_device[channel.device];
    if (is_status(channel.quantity) || !channel.model.candidates.empty()) continue;
    if (preset != nullptr) {
      channel.model = preset->prior_for(channel.quantity);
    } else if (channel.quantity == Quantity::kAveragePower) {
      channel.model = nvidia_average();
    }
  }
}

}  // namespace

void arrange_logged_devices(Measurement& log, const FreeNames& names, const LogOptions& options) {
  std::set<std::string> measured;
  for (const Track& track : log.tracks) {
    if (!is_status(track.channel.quantity)) measured.insert(track.channel.device);
  }
  std::erase_if(log.devices, [&](const Device& device) { return !measured.contains(device.id); });
  std::erase_if(log.tracks, [&](const Track& track) { return !measured.contains(track.channel.device); });
  drop_coarse_counters(log);
  warn_of_twins(log);
  if (!options.every_column) keep_best_power_column(log.tracks);
  place_devices(log, names, options.named.size() > 1);
  drop_lone_host(log);
  name_channels(log.tracks);
  allow_plugs_to_be_off(log.devices);
  add_presets(log);
}

}  // namespace truewatt
