#pragma once

#include "sensors/source.hpp"

namespace truewatt {

/// Adds a source for each GPU that NVML gives power or energy for.
void discover_nvidia(Discovery& discovery);

}  // namespace truewatt
