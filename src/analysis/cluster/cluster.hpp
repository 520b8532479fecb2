#pragma once

#include <string>
#include <vector>
#include "analysis/cluster/node_summary.hpp"
#include "analysis/options.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Throws a UsageError for what goes only with a single node's files.
void check_options_of_job(const InputOptions& input);

/// Adds up a summary for each of the job's nodes, wherever they were made. Throws an Error if all have failed.
Result merge_nodes(const std::vector<std::string>& paths, JobFiles job, std::vector<NodeSummary> summaries,
                   const AnalysisOptions& asked);

/// The result of a job's folder or recordings. Each node is analysed on its own, and then they are added up. Throws an
/// Error.
Result analyze_job(const std::vector<std::string>& paths, const InputOptions& input, const AnalysisOptions& asked);

}  // namespace truewatt
