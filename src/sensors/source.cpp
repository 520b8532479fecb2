#include "sensors/source.hpp"

#include <algorithm>

namespace truewatt {

std::vector<Device*> Discovery::devices() const {
  std::vector<Device*> all;
  for (const auto& source : sources) {
    for (Device& device : source->devices) all.push_back(&device);
  }
  return all;
}

Device* Discovery::find(const std::string& id) const {
  for (Device* device : devices()) {
    if (device->id == id) return device;
  }
  return nullptr;
}

bool Discovery::has(DeviceKind kind) const { return std::ranges::count(devices(), kind, &Device::kind) > 0; }

}  // namespace truewatt
