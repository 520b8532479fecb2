#pragma once

#include <optional>
#include "core/data/measurement.hpp"

namespace truewatt {

/// What to add to the times of `other` to put them on the axis of `whole`. Nothing if their clocks have nothing in
/// common.
std::optional<double> offset_between(const Measurement& whole, const Measurement& other,
                                     const std::optional<TimeZone>& others_zone);

/// Adds another file's devices, with its times moved by `offset_s`. A device that goes on where one of the same name
/// ended is the same device. Throws an Error if the files do not meet in time.
void join_file(Measurement& whole, Measurement other, double offset_s);

}  // namespace truewatt
