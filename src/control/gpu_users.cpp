#include "control/gpu_users.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/text.hpp"
#include "platform/processes.hpp"

namespace truewatt {

GpuUsers nvidia_users(const NvmlSession& driver, nvml::Handle gpu) {
  GpuUsers users;
  // With MIG on, the whole GPU's handle answers for all instances, or denies permission.
  for (auto* const list : {driver.processes, driver.graphics_processes, driver.mps_processes}) {
    std::vector<nvml::ProcessInfo> found;
    unsigned count = 0;
    nvml::Status status = nvml::kInsufficientSize;
    while (status == nvml::kInsufficientSize && count >= found.size()) {
      found.resize(count + 64);
      count = static_cast<unsigned>(found.size());
      status = nvml::call(list, gpu, &count, found.data());
    }
    found.resize(status == nvml::kSuccess ? std::min<std::size_t>(count, found.size()) : 0);
    for (const nvml::ProcessInfo& info : found) {
      const auto process = static_cast<pid_t>(info.process);
      if (std::ranges::count(users.processes, process) == 0) users.processes.push_back(process);
    }
    const bool has_no_such_kind = list != driver.processes && status == nvml::kNotSupported;
    if (users.status == nvml::kSuccess && !has_no_such_kind) users.status = status;
  }
  return users;
}

void require_no_users(const std::string& subject, const std::vector<pid_t>& processes) {
  constexpr std::size_t kMostNamed = 4;
  if (processes.empty()) return;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(processes.size(), kMostNamed); ++i) {
    const std::string name = printable(program_of(processes[i]));
    names.push_back(fmt::format("{} (pid {})", name.empty() ? "a process" : name, processes[i]));
  }
  if (processes.size() > kMostNamed) names.push_back(fmt::format("and {} more", processes.size() - kMostNamed));
  throw GpuInUse(fmt::format("{} is in use by {}", subject, join(names, ", ")),
                 "wait until nothing runs on it, or choose another GPU");
}

}  // namespace truewatt
