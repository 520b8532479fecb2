#pragma once

#include <vector>
#include "analysis/cluster/job_files.hpp"
#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// What of a node's measurement is one rank's.
struct RankPart {
  Interval time;
  std::size_t first_region = 0;
  std::size_t regions = 0;
  std::vector<bool> unseen;  ///< per device
};

/// All that a node's ranks have recorded, with time zero at the first start. Only the node's own clock is used.
struct JoinedNode {
  Measurement measurement;
  std::vector<RankResult> ranks;
  std::vector<RankPart> parts;  ///< one for each rank
  NodeClock clock;
};

/// Each device is there once, and is in the total if it is in that of any rank. Throws an Error.
JoinedNode join_ranks(const NodeFiles& files);

}  // namespace truewatt
