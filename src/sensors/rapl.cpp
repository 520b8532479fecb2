#include "sensors/rapl.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <set>

#include "core/presets.hpp"
#include "core/text.hpp"
#include "sensors/host.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRaplKind = "CPU and DRAM (RAPL)";

/// By folder name. The "-mmio" zones are a second view of the same packages.
std::map<std::string, fs::path> find_zones(const fs::path& folder) {
  std::map<std::string, fs::path> zones;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name != "intel-rapl" && !name.starts_with("intel-rapl:")) continue;
    if (name != "intel-rapl") zones[name] = entry.path();
    for (const auto& [inner, path] : find_zones(entry.path())) zones.emplace(inner, path);
  }
  return zones;
}

/// "package-1" is cpu1 and "package-0-die-1" is cpu0-die1, whatever their folders are numbered.
std::string number_of_package(std::string_view name) {
  std::string number(name.substr(std::strlen("package-")));
  if (const std::size_t die = number.find("-die-"); die != std::string::npos) number.erase(die + 4, 1);
  return number;
}

/// Core and uncore zones lie inside their package and are not read. DRAM is listed inside it, yet comes on top.
std::optional<Device> device_of_zone(const std::string& folder, const std::map<std::string, fs::path>& zones) {
  const auto name_in = [&](const std::string& zone) {
    return zones.contains(zone) ? read_small_file(zones.at(zone) / "name").value_or("") : "";
  };
  const std::string name = name_in(folder);
  const std::string outer = name_in(folder.substr(0, folder.rfind(':')));
  if (name.starts_with("package-")) return Device{"cpu" + number_of_package(name), DeviceKind::kCpu};
  if (name == "dram")
    return Device{"dram" + (outer.starts_with("package-") ? number_of_package(outer) : ""), DeviceKind::kMemory};
  if (name.starts_with("psys")) return Device{name, DeviceKind::kNode};
  return std::nullopt;
}

class Rapl final : public Source {
 public:
  /// Returns errno if the zone cannot be read.
  int add_zone(Device device, const fs::path& folder) {
    NumberFile file(folder / "energy_uj");
    if (!file.read() && !file.read()) return errno;
    // The counter is 32 bits scaled to microjoules: it wraps one tick above its stated maximum.
    const auto most = static_cast<double>(NumberFile(folder / "max_energy_range_uj").read().value_or(0));
    const double wrap_j = (most + most / 4294967295.0) * 1e-6;
    constexpr double kMostWatts = 1000;
    if (wrap_j > 0) longest_wait_s = std::min(longest_wait_s, std::max(wrap_j / kMostWatts / 4, 0.005));

    const Facts host = host_facts();
    if (device.kind == DeviceKind::kCpu && host.contains("cpu")) device.name = host.at("cpu");
    device.facts = {
        {"zone", folder.filename()}, {"uuid", host.at("hostname") + "-" + device.id}, {"driver", "powercap"}};
    files_.emplace_back(add_channel({.id = device.id + "/energy",
                                     .device = device.id,
                                     .quantity = Quantity::kEnergy,
                                     .origin = "RAPL",
                                     .wrap_j = wrap_j,
                                     .model = require_preset("rapl").prior_for(Quantity::kEnergy),
                                     .scale = 1e-6},
                                    Pace::kFast),
                        std::move(file));
    devices.push_back(std::move(device));
    return 0;
  }

  void read(Pace pace, std::vector<RawSample>& samples) override {
    if (pace != Pace::kFast) return;
    for (auto& [channel, file] : files_) samples.push_back({channel, 0, file.read().value_or(RawSample::kFailed)});
  }

 private:
  std::vector<std::pair<int, NumberFile>> files_;
};

}  // namespace

void discover_rapl(Discovery& discovery) {
  const fs::path folder = host_path("sys/class/powercap");
  const auto zones = find_zones(folder);
  const auto rapl = std::make_shared<Rapl>();
  std::set<std::string> seen;
  std::vector<std::string> unread;
  int failure = 0;
  for (const auto& [name, path] : zones) {
    const auto device = device_of_zone(name, zones);
    if (!device || !seen.insert(device->id).second) continue;
    if (const int error = rapl->add_zone(*device, path); error != 0) {
      unread.push_back(device->id);
      failure = error;
    }
  }
  if (!rapl->devices.empty()) discovery.sources.push_back(rapl);
  if (!unread.empty()) {
    discovery.absences.push_back(
        {kRaplKind, fmt::format("cannot read energy_uj of {}: {}", join(unread, ", "), std::strerror(failure)),
         fmt::format("run as root, or have root run: chmod a+r {}/intel-rapl:*/energy_uj", folder.string()), true});
  } else if (rapl->devices.empty()) {
    discovery.absences.push_back(
        {kRaplKind, fmt::format("there is no intel-rapl zone in {}", folder.string()),
         "on an Intel or AMD host, run modprobe intel_rapl_msr; virtual machines seldom have it"});
  }
}

}  // namespace truewatt
