#include "live/busy_gpus.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/processes.hpp"

namespace truewatt {
namespace {

std::vector<pid_t> holders_of(const Device& gpu, const Discovery& discovery) {
  if (!gpu.identity.nvml_index) return drm_clients_of(gpu.identity.pci_address);
  std::vector<pid_t> holders;
  for (const auto& source : discovery.sources) {
    if (source->devices.front().id != gpu.id) continue;
    for (const ProcessUse& use : source->processes()) {
      if (!use.has_ended) holders.push_back(use.process);
    }
  }
  return holders;
}

std::vector<std::string> free_gpus(const std::vector<Holding>& others, const std::vector<Device>& devices) {
  std::vector<std::string> ids;
  for (const Device& device : devices) {
    if (device.kind == DeviceKind::kGpu && std::ranges::count(others, device.id, &Holding::device) == 0)
      ids.push_back(device.id);
  }
  return ids;
}

}  // namespace

std::string Holding::describe() const {
  const std::string name = printable(program_of(process));
  return fmt::format("{} is in use by {} (pid {})", printable(device), name.empty() ? "another process" : name,
                     process);
}

std::vector<Holding> others_on(const std::vector<Device>& devices, const Discovery& discovery,
                               std::vector<pid_t> allies) {
  allies.push_back(::getpid());
  const std::vector<pid_t> our_line = ancestry_of(::getpid());
  std::vector<Holding> others;
  for (const Device& device : devices) {
    if (device.kind != DeviceKind::kGpu) continue;
    for (const pid_t process : holders_of(device, discovery)) {
      const std::vector<pid_t> line = ancestry_of(process);
      if (std::ranges::count(our_line, process) == 0 && std::ranges::find_first_of(line, allies) == line.end())
        others.push_back({device.id, process});
    }
  }
  return others;
}

void require_no_others(const std::vector<Holding>& others, const std::vector<Device>& devices) {
  if (others.empty()) return;
  const std::vector<std::string> free = free_gpus(others, devices);
  throw Error(others.front().describe() + ", so its settings are left alone",
              free.empty() ? "if that work is yours, name its GPU with --gpu"
                           : "name the GPUs that are yours, such as --gpu " + join(free, ","));
}

std::vector<std::string> spare_others(const std::vector<Holding>& others, std::vector<Device>& devices) {
  if (free_gpus(others, devices).empty()) require_no_others(others, devices);
  std::vector<std::string> lines;
  for (const Holding& other : others) {
    if (std::erase_if(devices, [&](const Device& device) { return device.id == other.device; }) > 0)
      lines.push_back(other.describe() + ", and is left as it is; to set it too, name it with --gpu");
  }
  return lines;
}

}  // namespace truewatt
