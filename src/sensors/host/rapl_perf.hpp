#pragma once

#include "sensors/common/file_source.hpp"

namespace truewatt {

/// AMD's counter covers a whole package, though some kernels show it once for each die.
bool counts_whole_packages();

/// Adds RAPL's counters as perf events, which a capability can open where powercap is closed. Returns 0, or errno:
/// ENOENT if the kernel has no such events.
int add_perf_counters(FileSource& rapl);

}  // namespace truewatt
