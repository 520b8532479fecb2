#pragma once

#include <span>
#include <vector>

#include "core/results/result.hpp"

namespace truewatt {

/// Cuts the window wherever the count of the device's processes was taken. Empty if there is no such count.
std::vector<Interval> process_stretches(const Measurement& measurement, const std::string& device, Interval window);

/// Shares out the total, from the energy of each device's stretches, and warns if others had a part in it.
void add_sharing(const Measurement& measurement, std::span<const std::vector<Energy>> of_stretches, Result& result);

}  // namespace truewatt
