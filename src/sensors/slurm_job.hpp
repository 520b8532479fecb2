#pragma once

#include <optional>
#include <string>

namespace truewatt {

/// What a Slurm job was given of this node.
struct SlurmShare {
  int cpus = 0;               ///< 0 if the job's variables do not say
  bool has_all_cores = true;  ///< that Slurm gives to jobs
  bool has_no_gpus = false;   ///< Slurm hands them out here, and gave it none
};

/// From this process's environment and Slurm's settings. Nothing outside a job.
std::optional<SlurmShare> slurm_share();

/// This node's entry in one of Slurm's lists, such as "4(x2),1"; 0 if it has none.
int entry_of_this_node(const char* variable);

}  // namespace truewatt
