#pragma once

#include <cstddef>
#include "estimate/model/belief.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

// The mean of several successive readings is one reading of a slower sensor, and that much cheaper to fit.

Readings in_groups(const Readings& readings, std::size_t size);
/// The slower sensor has the same mean age and the same spread of ages, and the same doubt of each.
ModelBelief in_groups(ModelBelief belief, std::size_t size, double spacing_s);

}  // namespace truewatt
