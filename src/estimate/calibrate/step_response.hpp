#pragma once

#include "core/sensor/sensor_model.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Lays the readings around all starts of work over each other, each as a share of the step in power. A counter gives
/// its mean power since the reading before. Empty if work never starts from rest.
Samples fold_steps(const Readings& readings, const Timeline& timeline, const SensorModel& model);

}  // namespace truewatt
