#pragma once

#include <functional>

#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Divides energy by the tokens that a server counted, if the measurement has its counters.
void add_token_energy(const Measurement& measurement, const std::function<std::optional<Energy>(Interval)>& energy_of,
                      Result& result);

}  // namespace truewatt
