#pragma once

#include <optional>
#include <string>

#include "core/data/host_info.hpp"

namespace truewatt {

/// As this process's environment tells.
LaunchInfo detect_launch();

/// Of its recording, within the job's folder.
std::string file_name_of(const LaunchInfo& launch);

/// How far off the kernel takes its wall clock to be, if it keeps it in step.
std::optional<double> kernel_clock_error_s();

}  // namespace truewatt
