#pragma once

#include <string>
#include "control/journal.hpp"

namespace truewatt {

/// Resets the GPU of this index, id or UUID in its maker's way, and then puts back what its journal holds. Returns its
/// id. Throws an Error, before any change if a process is using it.
///
/// This process must not have NVML open, since the driver would count that as use.
std::string reset_gpu(const std::string& name, const Say& say);

}  // namespace truewatt
