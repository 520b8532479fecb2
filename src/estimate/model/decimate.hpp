#pragma once

#include <cstddef>
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

// The mean of several successive readings is one reading of a slower sensor, and that much cheaper to fit.

Readings decimate(const Readings& readings, std::size_t size);
/// The slower sensor has the same mean age and the same spread of ages, and the same uncertainty of each.
SensorModelEstimate decimate(SensorModelEstimate sensor, std::size_t size, double spacing_s);

}  // namespace truewatt
