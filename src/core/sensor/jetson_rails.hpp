#pragma once

#include <string>
#include <vector>
#include "core/data/device.hpp"

namespace truewatt {

/// Whether the rail of this name, in small letters, feeds the whole module.
bool is_input_rail(const std::string& id);

/// A Jetson's devices, one per rail and each inside the rail that feeds it. Both the live sensor and tegrastats name
/// them so.
std::vector<Device> jetson_devices(const std::vector<std::string>& rails);

}  // namespace truewatt
