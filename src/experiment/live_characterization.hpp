#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/results/characterization.hpp"
#include "experiment/loads/load.hpp"
#include "record/recorder.hpp"
#include "sensors/sensor_options.hpp"

namespace truewatt {

struct LivePlan {
  SensorOptions sensors;
  LoadChoice load;
  RecordOptions record;
  double duration_s = 0;
  std::string trust;
};

/// Told what is being done, and the share of the work that is done.
using Progress = std::function<void(std::string_view stage, double done)>;

/// Drives one device with steps, square waves and uneven bursts, and fits its channels. Throws an Error.
Characterization characterize_live(const LivePlan& plan, const Progress& progress);

}  // namespace truewatt
