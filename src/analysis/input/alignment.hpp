#pragma once

#include <span>
#include <string>
#include "core/data/measurement.hpp"

namespace truewatt {

/// What to add to the times of `moving` so that its power follows that of `fixed`, which gets a note of it.
/// Throws an Error if they have no shape in common.
double align(Measurement& fixed, const Measurement& moving, double known_shift_s);
/// The same for regions, where power is taken to be higher within them.
double align(Measurement& fixed, std::span<const Region> regions, const std::string& file);

}  // namespace truewatt
