#pragma once

#include "sensors/source.hpp"

namespace truewatt {

/// Gives each device its parent across sources, and says which ones are not this job's.
void arrange_devices(Discovery& discovery);

}  // namespace truewatt
