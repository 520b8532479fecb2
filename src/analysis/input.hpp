#pragma once

#include <string>

#include "core/measurement.hpp"
#include "logs/csv_layout.hpp"

namespace truewatt {

struct InputOptions {
  LogOptions log;
  std::string regions_file;
  std::string sensor_model;  ///< a preset, a profile file or terms; empty for none
};

/// Opens a recording or a log, with its regions, and gives each channel its model: from the options, else the
/// recording, else a local profile, else a preset. Throws an Error.
Measurement open_input(const std::string& path, const InputOptions& options);

/// Replaces the models of the channels that `spec` speaks of. Throws an Error.
void apply_sensor_model(const std::string& spec, std::vector<Device>& devices, const std::vector<Channel*>& channels);

}  // namespace truewatt
