#pragma once

#include <vector>
#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// A track for each rank and device, and more where its regions overlap without nesting, as those of threads do.
std::vector<RegionTrack> tracks_of(const Measurement& measurement, const Result& result);

/// Where a name runs under several parents, its self energy is shared out among them by self time.
Stacks stacks_of(const Regions& regions, const Result& result);

}  // namespace truewatt
