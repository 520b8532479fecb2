#pragma once

#include <vector>

#include "analysis/device/device_analysis.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// The occurrences of these names in time order, without their energies. Throws a UsageError for an unknown name.
std::vector<Occurrence> list_occurrences(const Regions& regions, const std::vector<std::string>& names);

/// Adds up the devices' answers into the result's regions and occurrences, and warns of those that are in doubt.
/// `timelines` and `estimates` have an entry for each device.
void attribute(const Regions& regions, const std::vector<const Timeline*>& timelines,
               const std::vector<DeviceEstimate>& estimates, Result& result);

}  // namespace truewatt
