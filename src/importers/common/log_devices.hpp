#pragma once

#include "importers/common/placement.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// Chooses each device's columns, gives them ids and models, and works out which devices contain which.
void arrange_logged_devices(Measurement& log, const FreeNames& names, const LogOptions& options);

}  // namespace truewatt
