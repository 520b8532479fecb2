#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/common/suspended_device.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

bool has_its_own_kind(const Hwmon& chip) {
  static const std::set<std::string> kNames{"amdgpu", "xe", "ina3221", "power_meter"};
  return kNames.contains(chip.name) || chip.name.starts_with("i915") ||
         is_present(host_path("sys/class/power_supply") / chip.name / "type") || is_asleep(chip.folder / "device");
}

/// Such as "power1" and "energy3".
std::vector<std::string> meters_of(const Hwmon& chip) {
  std::vector<std::string> meters;
  for (const auto& file : entries_of(chip.folder)) {
    const std::vector<std::string> parts = split(file.filename().string(), '_');
    const bool reads = parts.size() == 2 && (parts[1] == "input" || parts[1] == "average");
    if (reads && (parts[0].starts_with("power") || parts[0].starts_with("energy")) &&
        std::ranges::count(meters, parts[0]) == 0)
      meters.push_back(parts[0]);
  }
  return meters;
}

bool add_meter(const std::string& stem, bool is_counter, FileSource& source) {
  if (is_counter) return source.add_file(Quantity::kEnergy, stem + "_input", 1e-6);
  const auto mean_ms = static_cast<double>(PolledFile(stem + "_average_interval").number().value_or(0));
  return source.add_file(Quantity::kPower, stem + "_input", 1e-6) ||
         source.add_file(Quantity::kPower, stem + "_average", 1e-6,
                         mean_ms > 0 ? stated_mean(mean_ms / 1000) : ModelPrior{});
}

/// These drivers show RAPL's counters of AMD packages, and of the cores within them.
void add_amd_packages(const Hwmon& chip, Discovery& discovery) {
  constexpr std::string_view kPackage = "Esocket";
  const auto source = std::make_shared<FileSource>();
  for (const std::string& meter : meters_of(chip)) {
    const std::string label = text_in(chip.folder / (meter + "_label"));
    const std::string id = "cpu" + label.substr(std::min(kPackage.size(), label.size()));
    if (!label.starts_with(kPackage) || discovery.find(id) != nullptr) continue;
    source->devices.push_back({id, DeviceKind::kCpu, cpu_model(), "", local_identity(id), chip.name});
    if (source->add_file(Quantity::kEnergy, chip.folder / (meter + "_input"), 1e-6,
                         require_preset("rapl").prior_for(Quantity::kEnergy)))
      continue;
    discovery.unavailable.push_back({chip.name, fmt::format("cannot read {}: {}", id, std::strerror(errno)),
                                     "run as root, or have root start truewatt serve", true, DeviceKind::kCpu});
    return;  // some of the packages would pass for all
  }
  if (!source->devices.empty()) discovery.sources.push_back(source);
}

}  // namespace

void discover_hwmon(Discovery& discovery, const SensorOptions& /*options*/) {
  constexpr const char* kKind = "Other hwmon sensors";
  bool found = false;
  for (const Hwmon& chip : hwmon_chips()) {
    if (has_its_own_kind(chip)) continue;
    if (chip.name == "amd_energy" || chip.name == "zenergy") {
      add_amd_packages(chip, discovery);
      continue;
    }
    const auto source = std::make_shared<FileSource>();
    source->is_slow = true;
    for (const std::string& meter : meters_of(chip)) {
      std::string id = chip.name + "-" + meter;
      for (int copy = 2; discovery.find(id) != nullptr; ++copy) id = fmt::format("{}.{}-{}", chip.name, copy, meter);
      Device& device =
          source->devices.emplace_back(Device{id, DeviceKind::kOther, text_in(chip.folder / (meter + "_label"))});
      device.identity = local_identity(id);
      device.driver = chip.name;
      device.apart = Exclusion{Exclusion::Reason::kMayOverlap};
      found = true;
      if (add_meter(chip.folder / meter, meter.starts_with("energy"), *source)) continue;
      discovery.unavailable.push_back({kKind, fmt::format("cannot read {}: {}", id, std::strerror(errno)),
                                       "check the permissions in " + chip.folder.string()});
      source->devices.pop_back();
    }
    if (!source->devices.empty()) discovery.sources.push_back(source);
  }
  if (!found) discovery.unavailable.push_back({kKind, "none has a power or energy file"});
}

}  // namespace truewatt
