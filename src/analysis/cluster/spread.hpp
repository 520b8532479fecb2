#pragma once

#include <functional>
#include <string>
#include <vector>
#include "analysis/options.hpp"
#include "core/results/result.hpp"

// A job's analysis in two steps. The launcher runs the first on many ranks, which never talk or wait for a rank on
// another host; its end is all the signal that the second needs.
namespace truewatt {

using TellUser = std::function<void(const std::string&)>;

/// Fits this rank's share of the nodes in `folder`, and writes a summary of each into `target`, unless a current one is
/// there. A damaged recording is left for the merge to report, as a rank that fails takes the others with it. Throws an
/// Error.
void write_summaries(const std::string& folder, const std::string& target, const LaunchInfo& launch,
                     const FileOptions& options, const TellUser& tell);

/// The result of the summaries in these folders. Recordings in them that have no current summary are fitted here; a
/// node that has neither makes the result incomplete. Throws an Error.
Result merge_summaries(const std::vector<std::string>& folders, const FileOptions& options, const TellUser& tell);

}  // namespace truewatt
