#pragma once

#include "sensors/source.hpp"

namespace truewatt {

/// Adds one source for the CPU packages, DRAM and platform zones that powercap lets this user read.
void discover_rapl(Discovery& discovery);

}  // namespace truewatt
