#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/setting.hpp"
#include "record/recorder.hpp"
#include "sensors/sensor_options.hpp"

namespace truewatt {

/// What every live measurement can be told.
struct LiveOptions {
  RecordOptions record;
  Selection selection;
  SensorOptions sensors;
  std::string sensor_model;
  RequestedSettings requested;

  /// With the selection, for the recording to keep.
  [[nodiscard]] RecordOptions recording() const;
};

void bind_recording(Options& options, RecordOptions& record);
/// Which sensors to read, and how.
void bind_sampling(Options& options, LiveOptions& live);
void bind_live(Options& options, LiveOptions& live);

/// Finds the sensors and applies the options to them. A driver can hang
/// as it starts, so `keep_waiting` is asked often, with the seconds so far. Nothing if it says no. Throws an Error.
std::optional<Discovery> open_sensors(const LiveOptions& options, const std::function<bool(double)>& keep_waiting);

/// The devices in the total, which are the ones that settings go to.
std::vector<Device> devices_to_set(const Discovery& discovery, const Selection& selection);
/// Throws an Error if a setting might go to another GPU than the one that the command gets.
void require_known_gpus(const Discovery& discovery, const Selection& selection);

/// Unless the user has named the GPUs, takes out those that other work is using. Throws an Error if no GPU is left.
void spare_busy_gpus(std::vector<Device>& devices, const Discovery& discovery, const LiveOptions& options,
                     const std::function<void(const std::string&)>& say);

}  // namespace truewatt
