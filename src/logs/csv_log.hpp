#pragma once

#include <string>

#include "core/measurement.hpp"
#include "logs/csv_layout.hpp"

namespace truewatt {

/// Reads nvidia-smi's CSV output, or a plain CSV with units in its headers. Throws an Error that names file and line.
Measurement read_csv_log(const std::string& path, const LogOptions& options);

}  // namespace truewatt
