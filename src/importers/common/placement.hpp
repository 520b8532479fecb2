#pragma once

#include <map>
#include <string>

#include "core/data/measurement.hpp"
#include "core/sensor/device_parts.hpp"

namespace truewatt {

/// By id, the devices whose names a user made up. Those of a known format are known not to overlap.
using FreeNames = std::map<std::string, PartName>;

/// Works out which of a log's devices lie within which, from their names and then from their readings. One that
/// repeats others is set apart, and so is one whose place stays open, unless the user has `vouched` for all.
void place_devices(Measurement& log, const FreeNames& names, bool vouched);

}  // namespace truewatt
