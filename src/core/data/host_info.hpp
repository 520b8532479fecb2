#pragma once

#include <optional>
#include <string>

#include "core/data/device.hpp"

namespace truewatt {

/// How a launcher has started a process.
struct LaunchInfo {
  std::string launcher;  ///< empty unless the recording is one of a job's folder
  std::string node;
  std::optional<int> rank;
  int ranks = 0;  ///< in the job, and on this node; 0 if unknown
  int ranks_here = 0;
  std::string job;
  std::string node_list;  ///< as Slurm writes it
  int restart = 0;
  int job_cpus = 0;  ///< 0 unless the job holds only some of the node's

  [[nodiscard]] bool has_fellows() const { return ranks > 1 || ranks_here > 1 || rank > 0; }
};

/// What is known of a node's wall clock.
struct ClockSync {
  struct AgainstRankZero {
    std::optional<double> at_s;  ///< since boot
    std::optional<double> offset_s;
    std::optional<double> error_s;
  };
  std::optional<double> kernel_error_s;  ///< if the kernel keeps it in step
  bool asked_mpi = false;
  AgainstRankZero at_init;
  AgainstRankZero at_finalize;
};

struct HostInfo {
  std::string name;
  LaunchInfo launch;
  ClockSync clock;
  Labels labels;
};

}  // namespace truewatt
