#pragma once

#include <vector>

#include "core/data/device.hpp"
#include "core/data/selection.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// For each device, why the total leaves it out, if it does. No joule is counted twice.
/// A log's total is its outermost rail; a command's is its components, with a node meter beside them.
/// Throws a UsageError if the options ask for devices that are not there.
Exclusions select_devices(const std::vector<Device>& devices, const Selection& asked, bool is_command);

/// If the total leaves out devices only because their place is not known.
std::optional<Warning> doubt_about_overlap(const std::vector<DeviceResult>& devices, const Selection& selection);

}  // namespace truewatt
