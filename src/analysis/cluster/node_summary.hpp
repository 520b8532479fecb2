#pragma once

#include <optional>
#include "analysis/cluster/job_files.hpp"
#include "analysis/cluster/shared_models.hpp"
#include "analysis/options.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// All that a job's result needs of one node. Each energy keeps its error budget, so that what nodes share can still be
/// added as shared.
struct NodeSummary {
  Result result;
  NodeResult node;
  std::optional<KeptError> failure;  ///< in place of both
};

/// Reads only this node's files. Throws a UsageError; any other Error becomes the summary's `failure`.
NodeSummary summarize_node(const NodeFiles& files, const InputOptions& input, const AnalysisOptions& options,
                           const SharedModels& models = {});

}  // namespace truewatt
