#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// Grace names its meters like "Module Power Socket 0", and Vera like "CPU Rail Power in uW socket 0". One with no
/// socket is taken for the whole node. Nothing for one that does not read power.
std::optional<Device> device_of_meter(const std::string& label) {
  const std::vector<std::string> words = words_of(lower(label));
  if (words.size() < 3 || words[words.size() - 2] != "socket")
    return Device{"acpi", DeviceKind::kNode, "ACPI power meter"};
  const auto power = std::ranges::find(words, "power");
  if (power == words.end()) return std::nullopt;
  const std::string rail = join({words.begin(), std::find(words.begin(), power, "rail")}, "-");
  const std::string cpu = "cpu" + words.back();
  if (rail == "module") return Device{"module" + words.back(), DeviceKind::kModule, "Grace module"};
  if (rail == "grace" || rail == "total")
    return Device{cpu, DeviceKind::kCpu, rail == "grace" ? "NVIDIA Grace" : cpu_model()};
  return Device{cpu + "-" + (rail == "cpu" ? "cores" : rail), DeviceKind::kOther, label, cpu};
}

}  // namespace

void discover_acpi(Discovery& discovery, const SensorOptions& /*options*/) {
  constexpr const char* kKind = "ACPI and Grace meters";
  int found = 0;
  for (const Hwmon& chip : hwmon_chips()) {
    if (chip.name != "power_meter") continue;
    ++found;
    auto labelled = device_of_meter(text_in(chip.folder / "power1_oem_info"));
    if (!labelled) continue;
    Device& device = *labelled;
    if (discovery.find(device.id) != nullptr) {
      if (device.kind != DeviceKind::kNode) continue;  // NVML has the module already
      device.id += std::to_string(found);
    }
    device.identity = local_identity(device.id);
    device.driver = "acpi_power_meter";
    const auto source = std::make_shared<FileSource>();
    source->is_slow = true;
    source->shortest_wait_s = 0.009;
    source->devices.push_back(device);
    const auto mean_ms = static_cast<double>(PolledFile(chip.folder / "power1_average_interval").number().value_or(0));
    ModelPrior model = stated_mean(mean_ms / 1000);
    if (device.kind != DeviceKind::kNode) {
      if (model.source == ModelSource::kGuess) model = {.source = ModelSource::kPreset, .name = "gh200-cpu"};
      model.candidates.push_back(require_preset("grace").plain.front());
    }
    if (source->add_file(Quantity::kPower, chip.folder / "power1_average", 1e-6, model)) {
      discovery.sources.push_back(source);
    } else {
      discovery.unavailable.push_back({kKind, fmt::format("cannot read {}: {}", device.id, std::strerror(errno)),
                                       "check the firmware's power metering; some servers need modprobe acpi_ipmi",
                                       device.kind != DeviceKind::kNode});
    }
  }
  if (found == 0)
    discovery.unavailable.push_back({kKind, "hwmon has no power_meter; on Grace, run modprobe acpi_power_meter"});
}

}  // namespace truewatt
