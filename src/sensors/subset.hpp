#pragma once

#include "sensors/sensor_options.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// Applies --devices and --channels. Throws a UsageError if one of them names nothing.
void keep_chosen(Discovery& discovery, const SensorOptions& options);

}  // namespace truewatt
