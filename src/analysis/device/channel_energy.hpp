#pragma once

#include <span>
#include <vector>

#include "analysis/device/channel_study.hpp"
#include "analysis/device/device_query.hpp"
#include "estimate/direct/sparse_counter.hpp"

namespace truewatt {

ChannelRequest request_for(const ChannelStudy& study, const DeviceQuery& query, const DeviceWindows& windows);

/// Fills in the study's estimate and result. Returns the energies of the query's occurrences. Throws an Error.
std::vector<Energy> estimate_study(ChannelStudy& study, const DeviceQuery& query, const DeviceWindows& windows);

/// The same for a counter that is read seldom, from the `others`, which have been estimated.
void estimate_sparse_study(ChannelStudy& study, const SparseCounter& counter, std::span<ChannelStudy* const> others,
                           const DeviceWindows& windows);

/// What holds for every stretch of a channel: that it looks stuck, or that its readings are estimates themselves.
void allow_for_source(Energy& energy, const ChannelStudy& study, Interval total);

/// A part from one channel, scaled so that the parts add up to another channel's total.
Energy rescaled(Energy part, double factor);

}  // namespace truewatt
