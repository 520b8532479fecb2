#pragma once

#include <string>
#include <vector>

#include "sensors/sensor_options.hpp"
#include "sensors/source.hpp"

namespace truewatt {

std::vector<std::string> sensor_kinds();

/// The real sensors of this machine that the options allow, or the simulator alone. There may be none.
Discovery look_for_sensors(const SensorOptions& options);
/// The same, but throws an Error that says what was looked for if there is nothing to read.
Discovery discover_sensors(const SensorOptions& options);

}  // namespace truewatt
