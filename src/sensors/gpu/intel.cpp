#include <fmt/format.h>

#include <cstring>

#include "sensors/common/file_source.hpp"
#include "sensors/common/suspended_device.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// The card's own chip. Those named after its tiles repeat parts of it.
std::filesystem::path intel_chip(const PciGpu& gpu) {
  for (const auto& chip : entries_of(gpu.folder / "hwmon")) {
    if (const std::string name = text_in(chip / "name"); name == "i915" || name == "xe") return chip;
  }
  return {};
}

std::shared_ptr<Source> open_intel(Device device, const std::filesystem::path& chip) {
  const auto source = std::make_shared<FileSource>();
  Device& own = source->devices.emplace_back(std::move(device));
  source->longest_wait_s = 30;  // xe widens its register only when it is read
  // Some cards have a counter of their own that stays at 0.
  const bool is_dead =
      PolledFile(chip / "energy1_input").number() == 0 && PolledFile(chip / "energy2_input").number() > 0;
  if (is_dead || !source->add_file(Quantity::kEnergy, chip / "energy1_input", 1e-6)) {
    if (!source->add_file(Quantity::kEnergy, chip / "energy2_input", 1e-6)) return nullptr;
    own.labels["covers"] = "the package, and not the rest of the card";
  }
  own.limits.critical_w = watts_in(chip / "power1_crit");
  // Battlemage has only the limit for bursts.
  for (const std::string limit : {"power1_max", "power2_max", "power1_cap", "power2_cap"}) {
    if (!source->add_file(Quantity::kPowerLimit, chip / limit, 1e-6)) continue;
    own.limits.file = chip / limit;
    own.limits.default_w = watts_in(chip / (limit.substr(0, limit.find('_')) + "_rated_max"));
    break;
  }
  if (!source->add_file(Quantity::kTemperature, chip / "temp1_input", 1e-3))
    source->add_file(Quantity::kTemperature, chip / "temp2_input", 1e-3);
  source->add_file(Quantity::kMemoryTemperature, chip / "temp3_input", 1e-3);
  return source;
}

}  // namespace

void discover_intel(Discovery& discovery, const SensorOptions& options) {
  constexpr const char* kKind = "Intel GPUs";
  int found = 0;
  for (const PciGpu& gpu : pci_gpus("0x8086")) {
    const std::filesystem::path chip = intel_chip(gpu);
    if (!is_present(chip / "energy1_input") && !is_present(chip / "energy2_input"))
      continue;  // integrated: RAPL has it
    Device device{fmt::format("gpu{}", discovery.gpu_numbers++), DeviceKind::kGpu,
                  "Intel GPU " + text_in(gpu.folder / "device")};
    device.identity = local_identity(gpu.address);
    device.driver = text_in(chip / "name") + " " + kernel_release();
    device.identity.pci_address = gpu.address;
    const auto open = [=] { return open_intel(device, chip); };
    ++found;
    if (const auto source =
            options.may_sleep && is_asleep(gpu.folder) ? suspended_device(device, gpu.folder, open) : open()) {
      discovery.sources.push_back(source);
    } else {
      discovery.unavailable.push_back({kKind,
                                       fmt::format("cannot read the energy of {}: {}", device.id, std::strerror(errno)),
                                       "check the kernel log, and the permissions in " + chip.string(), true});
    }
  }
  if (found == 0) return discovery.unavailable.push_back({kKind, "there is no discrete one in sysfs"});
  if (environment("ZE_AFFINITY_MASK") && found > 1)
    discovery.warnings.push_back({WarningCode::kAmbiguousDevices, "",
                                  "ZE_AFFINITY_MASK may count cards or tiles, so all Intel GPUs are in the total",
                                  "choose with --gpu"});
}

}  // namespace truewatt
