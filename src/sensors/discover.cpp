#include "sensors/discover.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "sensors/host.hpp"
#include "sensors/nvidia.hpp"
#include "sensors/rapl.hpp"
#include "sensors/simulator.hpp"

namespace truewatt {
namespace {

bool slurm_gives_some_cores() {
  cpu_set_t allowed;
  return environment("SLURM_JOB_ID") && ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
         CPU_COUNT(&allowed) < ::sysconf(_SC_NPROCESSORS_ONLN);
}

void leave_out_hidden_gpus(Discovery& discovery) {
  const auto reasons = discovery.gpus.hidden_here(discovery.warnings);
  for (const auto& source : discovery.sources) {
    for (Device& device : source->devices) {
      if (reasons.contains(device.id)) device.left_out = reasons.at(device.id);
    }
  }
}

/// A package's energy belongs to every job on it, so a job that holds only part of the node is not charged with it.
void leave_out_shared_parts(Discovery& discovery) {
  int gpus = 0;
  int visible = 0;
  for (const auto& source : discovery.sources) {
    for (const Device& device : source->devices) {
      gpus += device.kind == DeviceKind::kGpu ? 1 : 0;
      visible += device.kind == DeviceKind::kGpu && device.left_out.empty() ? 1 : 0;
    }
  }
  if (visible == 0 || (visible == gpus && !slurm_gives_some_cores())) return;
  for (const auto& source : discovery.sources) {
    for (Device& device : source->devices) {
      if (device.kind != DeviceKind::kGpu) device.left_out = "is shared, as the job holds only part of the node";
    }
  }
}

}  // namespace

Discovery discover_sensors(const std::string& simulate) {
  Discovery discovery;
  if (!simulate.empty()) {
    discovery.sources.push_back(std::make_shared<Simulator>(simulate));
    discovery.warnings.push_back(
        {WarningCode::kSimulated, "",
         "these figures come from a simulated device and say nothing about this machine's energy", ""});
    return discovery;
  }
  for (const auto discover : {discover_nvidia, discover_rapl}) discover(discovery);
  if (discovery.sources.empty()) {
    std::string cause = "no power sensor can be read here";
    for (const auto& absence : discovery.absences) {
      cause += fmt::format("\n  {}: {}\n    {}", absence.kind, printable(absence.why), printable(absence.remedy));
    }
    throw Error(cause, "fix one of the above; to try truewatt without a sensor, add --simulate a100");
  }
  for (const auto& absence : discovery.absences) {
    if (absence.hardware_present)
      discovery.warnings.push_back({WarningCode::kNotCovered, absence.kind, absence.why, absence.remedy});
  }
  leave_out_hidden_gpus(discovery);
  leave_out_shared_parts(discovery);
  return discovery;
}

}  // namespace truewatt
