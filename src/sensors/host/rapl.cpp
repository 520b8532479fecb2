#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <set>

#include "core/base/text.hpp"
#include "core/sensor/device_parts.hpp"
#include "core/sensor/presets.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/host/rapl_perf.hpp"
#include "sensors/kinds.hpp"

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
  if (const std::size_t die = number.find("-die-"); die != std::string::npos) {
    counts_whole_packages() ? number.erase(die) : number.erase(die + 4, 1);
  }
  return number;
}

/// Core and uncore zones lie inside their package and are not read. DRAM is listed inside it, yet comes on top.
std::optional<Device> device_of_zone(const std::string& folder, const std::map<std::string, fs::path>& zones) {
  const auto name_in = [&](const std::string& zone) {
    return zones.contains(zone) ? read_small_file(zones.at(zone) / "name").value_or("") : "";
  };
  const std::string name = name_in(folder);
  const std::string outer = name_in(folder.substr(0, folder.rfind(':')));
  const Part part = read_part_name(name).part;
  if (part == Part::kPackage && name.starts_with("package-"))
    return Device{"cpu" + number_of_package(name), DeviceKind::kCpu};
  if (part == Part::kDram)
    return Device{"dram" + (outer.starts_with("package-") ? number_of_package(outer) : ""), DeviceKind::kMemory};
  if (part == Part::kNode) return Device{name, DeviceKind::kNode};
  return std::nullopt;
}

void note_rapl_limit(const fs::path& zone, FileSource& rapl) {
  if (text_in(zone / "constraint_0_name") != "long_term") return;
  if (!rapl.add_file(Quantity::kPowerLimit, zone / "constraint_0_power_limit_uw", 1e-6)) return;
  rapl.devices.back().limits = {.default_w = watts_in(zone / "constraint_0_max_power_uw"),
                                .file = zone / "constraint_0_power_limit_uw"};
}

/// Returns errno if the zone cannot be read.
int add_zone(Device device, const fs::path& zone, FileSource& rapl) {
  if (device.kind == DeviceKind::kCpu) device.name = cpu_model();
  device.identity = local_identity(device.id);
  device.driver = "powercap";
  device.topology.rapl_zone = zone.filename();
  rapl.devices.push_back(std::move(device));
  if (!rapl.add_file(Quantity::kEnergy, zone / "energy_uj", 1e-6,
                     require_preset("rapl").prior_for(Quantity::kEnergy))) {
    const int error = errno;
    rapl.devices.pop_back();
    return error;
  }
  rapl.channels.back().origin = "RAPL";
  // The counter is 32 bits scaled to microjoules: it wraps one tick above its stated maximum.
  const auto most = static_cast<double>(PolledFile(zone / "max_energy_range_uj").number().value_or(0));
  rapl.wraps_at((most + most / 4294967295.0) * 1e-6);
  note_rapl_limit(zone, rapl);
  return 0;
}

/// Intel's microcode blurs RAPL while SGX is on, against side channels.
void warn_of_filtering(Discovery& discovery) {
  for (const std::string& line : split(text_in(host_path("proc/cpuinfo")), '\n')) {
    if (!line.starts_with("flags") || std::ranges::count(words_of(line), "sgx") == 0) continue;
    discovery.warnings.push_back({WarningCode::kFilteredRapl, "",
                                  "SGX is on, under which Intel's microcode may add noise to RAPL on purpose; the "
                                  "interval does not allow for that",
                                  "measure long stretches only, or turn SGX off in the firmware"});
    return;
  }
}

}  // namespace

void discover_rapl(Discovery& discovery, const SensorOptions& /*options*/) {
  const fs::path folder = host_path("sys/class/powercap");
  const auto zones = find_zones(folder);
  auto rapl = std::make_shared<FileSource>();
  std::set<std::string> seen;
  std::vector<std::string> unread;
  int failure = 0;
  for (const auto& [name, path] : zones) {
    const auto device = device_of_zone(name, zones);
    if (!device || !seen.insert(device->id).second) continue;
    if (const int error = add_zone(*device, path, *rapl); error != 0) {
      unread.push_back(device->id);
      failure = error;
    }
  }
  const int perf_failure = rapl->devices.empty() ? add_perf_counters(*rapl) : ENOENT;
  if (!rapl->devices.empty()) {
    discovery.sources.push_back(rapl);
    warn_of_filtering(discovery);
    if (unread.empty() || perf_failure == 0) return;
  }
  if (unread.empty() && perf_failure == ENOENT) {
    return discovery.unavailable.push_back(
        {kRaplKind, "there is no intel-rapl zone in " + folder.string(),
         "on an Intel or AMD host, run modprobe intel_rapl_msr; in a container, add -v /sys:/host/sys:ro and set "
         "TRUEWATT_SYSROOT=/host; virtual machines seldom have it"});
  }
  std::vector<std::string> causes;
  if (!unread.empty())
    causes.push_back(fmt::format("cannot read energy_uj of {}: {}", join(unread, ", "), std::strerror(failure)));
  if (perf_failure != ENOENT)
    causes.push_back(fmt::format("cannot open its perf events: {}", std::strerror(perf_failure)));
  discovery.unavailable.push_back(
      {kRaplKind, join(causes, "; "),
       fmt::format("have root do one of: start truewatt serve; install share/truewatt/60-truewatt-rapl.rules for udev; "
                   "setcap cap_perfmon+ep on truewatt (in a container, --cap-add PERFMON); or, until the next boot, "
                   "chmod a+r {}/intel-rapl:*/energy_uj",
                   folder.string()),
       true, DeviceKind::kCpu});
}

}  // namespace truewatt
