#pragma once

#include <string>
#include <vector>

#include "core/results/past_run.hpp"
#include "core/time/time_zone.hpp"

namespace truewatt {

/// A run must meet all that is given. Texts are found anywhere, in any case.
struct RunFilter {
  Interval started_s{-kForever, kForever};
  std::vector<std::string> tags;  ///< each a whole tag, or the key of a KEY=VALUE
  std::string command;
  std::string host;
  std::string device;
  std::string commit;  ///< its start
  std::optional<RunKind> kind;
  std::optional<bool> failed;

  [[nodiscard]] bool takes(const PastRun& run) const;
};

/// A date, with or without its time, or how long ago. Throws a UsageError.
double moment_of(const std::string& text, const std::string& option, const TimeZone& zone, double now_s);

/// Each of `by` is a property of runs, or else the key of a tag. The runs are in the order of their starts, and must
/// outlive the groups. Throws a UsageError.
std::vector<RunGroup> group_runs(const std::vector<PastRun>& runs, const std::vector<std::string>& by,
                                 const TimeZone& zone);

}  // namespace truewatt
