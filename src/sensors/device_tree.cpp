#include "sensors/device_tree.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "platform/host.hpp"

namespace truewatt {
namespace {

std::vector<Device*> of_kind(const Discovery& discovery, DeviceKind kind) {
  std::vector<Device*> devices = discovery.devices();
  std::erase_if(devices, [&](const Device* device) { return device->kind != kind || device->apart; });
  return devices;
}

/// Grace modules and their GPUs are both numbered by socket.
void fill_modules(const Discovery& discovery) {
  std::vector<Device*> modules = of_kind(discovery, DeviceKind::kModule);
  std::erase_if(modules, [](const Device* device) { return !device->id.starts_with("module"); });
  const std::vector<Device*> gpus = of_kind(discovery, DeviceKind::kGpu);
  for (std::size_t i = 0; i < gpus.size() && !modules.empty(); ++i) {
    if (gpus[i]->parent.empty()) gpus[i]->parent = modules[i * modules.size() / gpus.size()]->id;
  }
  for (Device* cpu : of_kind(discovery, DeviceKind::kCpu)) {
    const std::string module = "module" + cpu->id.substr(std::min<std::size_t>(3, cpu->id.size()));
    if (discovery.find(module) != nullptr) cpu->parent = module;
  }
}

/// Where cores and a GPU share a socket, RAPL and the GPU's sensor both read all of it.
void count_shared_sockets_once(const Discovery& discovery) {
  for (Device* gpu : of_kind(discovery, DeviceKind::kGpu)) {
    if (!gpu->topology.includes_cpu) continue;
    if (gpu->topology.integrated) {
      if (discovery.has(DeviceKind::kCpu)) gpu->apart = Exclusion{Exclusion::Reason::kPartOfPackage};
    } else {
      for (Device* cpu : of_kind(discovery, DeviceKind::kCpu)) cpu->apart = Exclusion{Exclusion::Reason::kSharedSocket};
    }
  }
}

/// External meters are taken as separate feeds. All other views of the node lie one within the other.
void nest_in_nodes(const Discovery& discovery) {
  std::vector<Device*> nodes = of_kind(discovery, DeviceKind::kNode);
  std::string outer;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!(*node)->topology.is_own_feed) (*node)->parent = outer;
    outer = (*node)->id;
  }
  for (Device* device : discovery.devices()) {
    if (device->parent.empty() && device->kind != DeviceKind::kNode) device->parent = outer;
  }
}

bool slurm_gives_some_cores() {
  cpu_set_t allowed;
  return environment("SLURM_JOB_ID") && ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
         CPU_COUNT(&allowed) < ::sysconf(_SC_NPROCESSORS_ONLN);
}

/// A package's energy belongs to every job on it, so a job that holds only part of the node is not charged with it.
void leave_out_shared_parts(const Discovery& discovery) {
  const std::vector<Device*> gpus = of_kind(discovery, DeviceKind::kGpu);
  const auto visible = std::ranges::count_if(gpus, [](const Device* gpu) { return !gpu->left_out; });
  if (visible == 0 || (visible == std::ssize(gpus) && !slurm_gives_some_cores())) return;
  for (Device* device : discovery.devices()) {
    if (device->kind != DeviceKind::kGpu) device->left_out = Exclusion{Exclusion::Reason::kSharedNode};
  }
}

}  // namespace

void arrange_devices(Discovery& discovery) {
  fill_modules(discovery);
  count_shared_sockets_once(discovery);
  nest_in_nodes(discovery);
  for (const auto& [id, setting] : discovery.gpus.hidden_here(discovery.warnings)) {
    if (Device* hidden = discovery.find(id)) hidden->left_out = Exclusion{Exclusion::Reason::kHidden, setting};
  }
  leave_out_shared_parts(discovery);
}

}  // namespace truewatt
