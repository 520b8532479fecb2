#pragma once

#include <string>
#include <vector>
#include "analysis/options.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// The result of a job's folder or recordings. Each node is analysed on its own, and then they are added up. Throws an
/// Error.
Result analyze_job(const std::vector<std::string>& paths, const InputOptions& input, const AnalysisOptions& asked);

}  // namespace truewatt
