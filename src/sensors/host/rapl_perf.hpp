#pragma once

#include "sensors/common/file_source.hpp"

namespace truewatt {

/// Adds RAPL's counters as perf events, which a capability can open where powercap is closed. Returns 0, or errno:
/// ENOENT if the kernel has no such events.
int add_perf_counters(FileSource& rapl);

}  // namespace truewatt
