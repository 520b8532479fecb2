#pragma once

#include "core/data/channel.hpp"
#include "core/results/fit_summary.hpp"
#include "estimate/request.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

// The fit is always right. The other methods give its answer, within its interval, at less cost or where it has too
// few readings. The choice rests on the data and the marks alone, never on which outputs are wanted.

/// Among a device's channels: kSparseCounter or kFit.
Method choose_method(const Channel& channel, bool has_power_beside);
/// For a whole channel that is not sparse: kLongSum or kFit.
Method choose_method(const Series& series, const ChannelRequest& request, const Readings& probed);
/// For one block of that fit: kRunningSum or kFit.
Method choose_method(Interval block, bool has_edges_within, const Readings& readings, const SensorModel& model);

}  // namespace truewatt
