#pragma once

#include <span>
#include <vector>
#include "core/results/result.hpp"

namespace truewatt {

/// The stretches, in order, for which it is known how busy the device's processes were.
std::vector<Interval> process_stretches(const Measurement& measurement, const std::string& device, Interval window);

/// Splits the energy of each of those stretches by how busy each process was. Energy while none was busy is nobody's.
std::vector<ProcessShare> share_among_processes(const Measurement& measurement, const std::string& device,
                                                Interval window, std::span<const Energy> of_stretch);

}  // namespace truewatt
