#pragma once

#include <string>
#include <vector>

#include "analysis/options.hpp"
#include "core/results/outcome.hpp"

namespace truewatt {

/// The one way from files to figures, for the commands, Python and C. The paths are recordings and logs of one
/// measurement, or a job's folder. The recording of an experiment gives its own kind of result, unless the options ask
/// about its course in time. Throws an Error.
Outcome analyze(const std::vector<std::string>& paths, const FileOptions& options);

/// The same with options spelled as `Options::apply` takes them.
Outcome analyze(const std::vector<std::string>& paths, const std::vector<std::string>& settings);

}  // namespace truewatt
