#pragma once

#include <optional>
#include <vector>

#include "core/data/measurement.hpp"
#include "estimate/sampling/health.hpp"

namespace truewatt {

/// What the device can draw, by its kind and by the limits that it states or that were read from it.
ValidRange plausible_range(const Measurement& measurement, const Device& device);

/// A lower ceiling, if the channel's highest values are marks for "no reading", or stand alone far above the rest and
/// above what such a device draws.
std::optional<double> ceiling_by_own_range(const Device& device, const Series& series, const PollRules& rules,
                                           const PollHealth& health);

/// The stretches of a log in which its logger was off.
std::vector<Interval> find_silences(const Measurement& measurement, const PollRules& rules, const PollHealth& health);

}  // namespace truewatt
