#pragma once

#include <string>
#include <vector>
#include "analysis/options.hpp"
#include "core/results/node_ranking.hpp"

namespace truewatt {

/// Each path is a job's folder, a recording, or a folder of those. Throws an Error.
NodeRanking rank_nodes(const std::vector<std::string>& paths, const AnalysisOptions& options);

}  // namespace truewatt
