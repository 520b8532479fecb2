#include "sensors/device_tree.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/sensor/device_parts.hpp"
#include "platform/host.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/slurm_job.hpp"

namespace truewatt {
namespace {

std::vector<Device*> of_kind(const Discovery& discovery, DeviceKind kind) {
  std::vector<Device*> devices = discovery.devices();
  std::erase_if(devices, [&](const Device* device) { return device->kind != kind || device->apart; });
  return devices;
}

/// Grace modules are numbered by socket. Where a GPU's socket is not known, the GPUs are dealt out in their order.
void fill_modules(const Discovery& discovery) {
  std::vector<Device*> modules = of_kind(discovery, DeviceKind::kModule);
  const std::vector<Device*> gpus = of_kind(discovery, DeviceKind::kGpu);
  std::erase_if(modules, [](const Device* device) { return !device->id.starts_with("module"); });
  for (std::size_t i = 0; i < gpus.size() && !modules.empty(); ++i) {
    if (!gpus[i]->parent.empty()) continue;
    const auto socket = socket_of(gpus[i]->identity.pci_address);
    const Device* own = socket ? discovery.find(fmt::format("module{}", *socket)) : nullptr;
    gpus[i]->parent = own != nullptr ? own->id : modules[i * modules.size() / gpus.size()]->id;
  }
  for (Device* module : modules) {
    if (discovery.has_fenced_gpus && std::ranges::count(gpus, module->id, &Device::parent) == 0)
      module->apart = Exclusion{Exclusion::Reason::kNotOpenToJob};
  }
  for (Device* cpu : of_kind(discovery, DeviceKind::kCpu)) {
    const std::string module = "module" + cpu->id.substr(std::min<std::size_t>(3, cpu->id.size()));
    if (const Device* around = discovery.find(module))
      std::tie(cpu->parent, cpu->apart) = std::pair(module, around->apart);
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

void leave_out_hidden_gpus(Discovery& discovery, const std::optional<SlurmShare>& share) {
  for (const auto& [id, setting] : discovery.gpus.hidden_here(discovery.warnings)) {
    if (Device* hidden = discovery.find(id)) hidden->left_out = Exclusion{Exclusion::Reason::kHidden, setting};
  }
  for (Device* gpu : of_kind(discovery, DeviceKind::kGpu)) {
    if (share && share->has_no_gpus) gpu->left_out = Exclusion{Exclusion::Reason::kNotOpenToJob};
    if (gpu->left_out || !gpu->topology.has_mig) continue;
    discovery.warnings.push_back({WarningCode::kAmbiguousDevices, gpu->id,
                                  "it is split into MIG instances, but power is measured for the whole card",
                                  "keep the instances that are not yours idle"});
  }
}

/// A package's energy belongs to every job on it, so a job that holds only part of the node is not charged with it,
/// unless it has nothing else.
void leave_out_shared_parts(Discovery& discovery, const std::optional<SlurmShare>& share) {
  const std::vector<Device*> gpus = of_kind(discovery, DeviceKind::kGpu);
  const auto visible = std::ranges::count_if(gpus, [](const Device* gpu) { return !gpu->left_out; });
  const bool shares_cores = share && !share->has_all_cores;
  if (visible == 0 && shares_cores) {
    discovery.warnings.push_back({WarningCode::kSharedDevice, "",
                                  "the job holds only some of the node's cores, and the figure has the energy of all",
                                  "ask Slurm for the whole node, with --exclusive"});
  }
  if (visible == 0 || (visible == std::ssize(gpus) && !shares_cores && !discovery.has_fenced_gpus)) return;
  for (Device* device : discovery.devices()) {
    if (device->kind != DeviceKind::kGpu) device->left_out = Exclusion{Exclusion::Reason::kSharedNode};
  }
}

}  // namespace

void arrange_devices(Discovery& discovery) {
  fill_modules(discovery);
  count_shared_sockets_once(discovery);
  nest_in_nodes(discovery.devices());
  const auto share = slurm_share();
  leave_out_hidden_gpus(discovery, share);
  leave_out_shared_parts(discovery, share);
}

}  // namespace truewatt
