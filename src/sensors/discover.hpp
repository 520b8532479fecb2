#pragma once

#include <string>

#include "sensors/source.hpp"

namespace truewatt {

/// Every real sensor of this machine, or with `simulate` set, the simulator alone.
/// Throws an Error that says what was looked for if there is nothing to read.
Discovery discover_sensors(const std::string& simulate);

}  // namespace truewatt
