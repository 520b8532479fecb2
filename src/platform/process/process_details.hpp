#pragma once

#include <optional>
#include <string>

namespace truewatt {

/// What the measured host's /proc tells of a process. What this user may not see is empty.
struct ProcessDetails {
  std::string user;
  std::string command;  ///< with its secrets masked
  std::optional<double> resident_mib;
  std::optional<double> cpu_s;
};

ProcessDetails details_of_process(int process);

/// The CPU time that all processes of this machine have used. It moves in ticks of the scheduler.
double machine_cpu_seconds();

}  // namespace truewatt
