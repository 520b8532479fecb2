#pragma once

#include <cstddef>
#include <ostream>

#include "core/results/result.hpp"

namespace truewatt {

/// A row per step of each device's reconstructed power. With `median_of` above 1, a further column holds the running
/// median of that many steps, which is for looking at: it does not add up to the energy.
void write_curve_csv(const Result& result, std::size_t median_of, std::ostream& out);

/// A row per region, and in a cluster also per node and region.
void write_regions_csv(const Result& result, std::ostream& out);

}  // namespace truewatt
