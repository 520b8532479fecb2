#pragma once

#include <string>

#include "core/data/measurement.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// One of truewatt's own recordings, under the options that apply to any file. Throws an Error.
Measurement import_recording(const std::string& path, const LogOptions& options);

/// In a recording, --column chooses among channels: by id, by its last part, or by what they were read from.
void keep_only_channels(Measurement& recording, const std::vector<std::string>& wanted);

}  // namespace truewatt
