#pragma once

#include <vector>

#include "analysis/device/device_query.hpp"
#include "core/results/result.hpp"

namespace truewatt {

struct DeviceEstimate {
  DeviceResult device;  ///< has no usage if none of its channels can be used
  std::vector<ChannelResult> channels;
  std::vector<Energy> of_query;  ///< for the timeline's queries
  std::vector<Energy> of_occurrence;
  std::vector<Warning> warnings;
  bool complete = true;
  Interval read = kAllTime;  ///< if it is not complete
  bool edges_show = false;   ///< the readings were seen to follow the single regions
  double host_mark_j = 0;    ///< what each occurrence of a region marked on the host may have missed
  double stretch = 0;        ///< by which queued work is longer than its marks
  double resolution_s = 0;   ///< the time over which its readings average, or by which their age is unknown
  SensorModel shape_model;   ///< of the channel that tells the regions apart
};

/// Estimates every channel of one device, checks them against each other, and answers from the best.
DeviceEstimate analyze_device(const DeviceQuery& query);

}  // namespace truewatt
