#pragma once

#include <string>

#include "analysis/options.hpp"
#include "core/measurement.hpp"

namespace truewatt {

/// Opens a recording or a log, with its regions, and gives each channel its model: from the options, else the
/// recording, else a local profile, else a preset. Throws an Error.
Measurement open_input(const std::string& path, const InputOptions& options);

/// Replaces the models of the channels that `spec` speaks of. Throws an Error.
void apply_sensor_model(const std::string& spec, std::vector<Device>& devices, const std::vector<Channel*>& channels);

}  // namespace truewatt
