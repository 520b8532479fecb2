#pragma once

#include <sys/types.h>

#include <ctime>
#include <vector>

namespace truewatt {

/// The CPU time that a process and all its descendants have used, living or waited for.
class ProcessTreeCpu {
 public:
  explicit ProcessTreeCpu(pid_t root) : root_(root) {}
  /// Never decreases.
  double seconds();

 private:
  double walk(pid_t process);

  pid_t root_;
  std::vector<clockid_t> clocks_;
  double own_seconds_ = -1;  // the sum of those clocks at the last walk
  double seconds_ = 0;
};

}  // namespace truewatt
