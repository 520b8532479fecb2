#pragma once

#include <sys/types.h>
#include <string>
#include <vector>
#include "core/base/error.hpp"
#include "sensors/gpu/nvml_session.hpp"

namespace truewatt {

/// A change would pull the GPU from under a process.
class GpuInUse : public Error {
 public:
  using Error::Error;
};

struct GpuUsers {
  std::vector<pid_t> processes;
  nvml::Status status = nvml::kSuccess;  ///< anything else if there may be more
};

/// Compute, graphics and MPS processes of any user, also within MIG instances.
GpuUsers nvidia_users(const NvmlSession& driver, nvml::Handle gpu);
/// Throws a GpuInUse that names them, if there are any. `subject` names the GPU.
void require_no_users(const std::string& subject, const std::vector<pid_t>& processes);

}  // namespace truewatt
