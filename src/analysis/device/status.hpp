#pragma once

#include <utility>
#include <vector>

#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Fills in the device's status over `window`, and warns if it was held back by its power limit or by heat.
void summarize_status(const Measurement& measurement, Interval window, DeviceResult& device,
                      std::vector<Warning>& warnings);

/// What the device was doing throughout `window`, by its utilisation. Empty if that was not logged.
std::vector<std::pair<Interval, Activity>> split_by_activity(const Measurement& measurement, const Device& device,
                                                             Interval window);

/// Whether utilisation shows work on the device before its command started.
bool was_busy_before(const Measurement& measurement, const Device& device);

/// When the device first left its sleep; -kForever if it never slept.
double woke_at(const Measurement& measurement, const Device& device);

}  // namespace truewatt
