#pragma once

#include "estimate/model/estimate.hpp"
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Whether the readings reach past both ends of `range` with no gap or break, as `running_sum` needs.
bool can_sum(const Readings& readings, const SensorModel& model, Interval range);

/// The energy of a long stretch without a fit. Over many readings a filter only moves energy in time, so the sum of
/// the readings, shifted by their age and corrected at its two ends, is as good.
Estimate running_sum(const Readings& readings, const SensorModelEstimate& sensor, Interval range);

}  // namespace truewatt
