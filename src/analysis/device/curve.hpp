#pragma once

#include <span>
#include <vector>

#include "analysis/device/channel_study.hpp"
#include "analysis/device/device_query.hpp"

namespace truewatt {

/// The device's power over the total's window, from whichever of these channels resolves it best, scaled so that it
/// adds up to `total`. The steps suit the `quickest` channel. Throws a UsageError if they would be too many.
std::vector<CurvePoint> curve_of(std::span<const ChannelStudy* const> studies, const ChannelStudy& quickest,
                                 const Energy& total, const DeviceQuery& query, const DeviceWindows& windows);

}  // namespace truewatt
