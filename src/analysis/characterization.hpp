#pragma once

#include <string>

#include "core/data/measurement.hpp"
#include "core/results/characterization.hpp"

namespace truewatt {

/// Fits every power and energy channel of a measurement, and compares those that see the same device.
/// `meter` is an external meter's log of the same run, or null. With `trust`, the models of a device's other channels
/// are corrected to agree with that one. Throws an Error.
Characterization characterize(const Measurement& measurement, const Measurement* meter, const std::string& trust);

}  // namespace truewatt
