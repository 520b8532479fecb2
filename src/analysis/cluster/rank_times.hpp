#pragma once

#include <vector>
#include "analysis/cluster/join_ranks.hpp"
#include "analysis/options.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Fills in how long each of the node's ranks worked and waited, and what their waiting cost. `result` is that of
/// `measurement`. Throws an Error.
void add_rank_times(Measurement measurement, const std::vector<RankPart>& parts, const Result& result,
                    const AnalysisOptions& options, NodeResult& node);

}  // namespace truewatt
