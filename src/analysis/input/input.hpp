#pragma once

#include <string>

#include "analysis/options.hpp"
#include "core/base/error.hpp"
#include "core/data/measurement.hpp"

namespace truewatt {

/// Opens recordings and logs as one measurement, with its regions, and gives each channel its model: from the options,
/// else the recording, else a local profile, else a preset. Throws an Error.
Measurement open_input(const std::vector<std::string>& paths, const InputOptions& options);

/// What to throw in place of std::bad_alloc.
Error out_of_memory(const std::vector<std::string>& paths);

/// Applies --column and --sensor-model to a recording that was opened in another way. Throws an Error.
void choose_channels_and_models(Measurement& recording, const InputOptions& options);

/// Replaces the models of the channels that `spec` speaks of. Throws an Error.
void apply_sensor_model(const std::string& spec, std::vector<Device>& devices, const std::vector<Channel*>& channels);

}  // namespace truewatt
