#include "cli/measuring/killed_runs.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"
#include "store/scratch_file.hpp"

namespace truewatt {

std::string describe_killed_runs(Killed which) {
  std::string lines;
  for (const KilledRun& run : collect_killed_runs()) {
    if (run.is_new || which == Killed::kAll) lines += "  truewatt analyze " + printable(run.path) + "\n";
  }
  if (lines.empty()) return "";
  return fmt::format(
      "truewatt: a run that is killed or fails leaves its readings, and the last {} are kept. To see them:\n{}",
      kKilledRunsKept, lines);
}

}  // namespace truewatt
