#pragma once

#include <string>

#include "core/measurement.hpp"

namespace truewatt {

/// Whether the file starts as an SQLite file does.
bool looks_like_recording(const std::string& path);

/// Opens a recording, finished or not, with time zero at the start of its command. Samples stay on disk until they
/// are asked for. Throws an Error.
/// Regions that ended before `regions_since_s` may be left out.
Measurement open_recording(const std::string& path, double regions_since_s = -kForever);

}  // namespace truewatt
