#include "core/sensor/jetson_rails.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

DeviceKind kind_of_rail(const std::string& id) {
  const bool gpu = contains(id, "gpu");
  const bool cpu = contains(id, "cpu");
  if (is_input_rail(id)) return DeviceKind::kModule;
  if (gpu != cpu) return gpu ? DeviceKind::kGpu : DeviceKind::kCpu;
  return contains(id, "ddr") || contains(id, "vddq") || contains(id, "vddrq") ? DeviceKind::kMemory
                                                                              : DeviceKind::kOther;
}

}  // namespace

bool is_input_rail(const std::string& id) { return id == "vdd_in" || id == "pom_5v_in" || id == "vin"; }

std::vector<Device> jetson_devices(const std::vector<std::string>& rails) {
  std::vector<std::string> ids;
  for (const std::string& rail : rails) ids.push_back(lower(rail));
  const auto input = std::ranges::find_if(ids, is_input_rail);
  std::vector<Device> devices;
  for (const std::string& id : ids) {
    Device& device = devices.emplace_back(Device{id, kind_of_rail(id), "Jetson rail"});
    if (input != ids.end() && id != *input) device.parent = *input;
    device.topology.may_be_off = !is_input_rail(id);
    // The AGX Orin feeds its memory from the 5 V rail.
    if (id == "vddq_vdd2_1v8ao" && std::ranges::count(ids, "vin_sys_5v0") > 0) device.parent = "vin_sys_5v0";
  }
  return devices;
}

}  // namespace truewatt
