#pragma once

#include "core/data/measurement.hpp"

namespace truewatt {

/// Chooses each device's columns, gives them ids and models, and works out which devices contain which.
void arrange_logged_devices(Measurement& log, bool keep_every_column);

}  // namespace truewatt
