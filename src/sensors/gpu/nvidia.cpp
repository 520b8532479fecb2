#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "platform/host.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/common/suspended_device.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/gpu/cuda_order.hpp"
#include "sensors/gpu/nvidia_gpu.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

constexpr const char* kNvidiaKind = "NVIDIA GPUs";

UnavailableSensor explain(nvml::Status status, const std::string& what) {
  switch (status) {
    case nvml::kDriverNotLoaded:
      return {kNvidiaKind, what + ": the NVIDIA kernel driver is not loaded, or this library is the toolkit's stub",
              "check that nvidia-smi works, and that no 'stubs' folder is on LD_LIBRARY_PATH"};
    case nvml::kVersionMismatch:
      return {kNvidiaKind, what + ": the library and the kernel driver are of different versions",
              "reboot, or reload the driver", true};
    case nvml::kNoPermission:
      return {kNvidiaKind, what + ": permission denied", "get access to /dev/nvidia*; in a container, pass --gpus all",
              true};
    case nvml::kFunctionNotFound:
      return {kNvidiaKind, what + ": the library lacks a function that every driver has", "reinstall the NVIDIA driver",
              true};
    default:
      return {kNvidiaKind,
              fmt::format("{}: NVML error {}{}", what, status, status == nvml::kGpuIsLost ? " (the GPU is lost)" : ""),
              "check nvidia-smi and the kernel log", true};
  }
}

VisibleGpu as_cuda_sees(const Device& device) {
  VisibleGpu gpu{device.name, device.identity.uuid};
  for (const auto& instance : device.topology.mig_uuids)
    std::ranges::copy(words_of(instance.second), std::back_inserter(gpu.instances));
  return gpu;
}

/// Among like cards, CUDA's order is NVML's.
void put_in_cuda_order(std::vector<VisibleGpu>& gpus, Discovery& discovery) {
  const bool are_alike =
      std::ranges::all_of(gpus, [&](const VisibleGpu& gpu) { return gpu.name == gpus.front().name; });
  const auto entries = split(environment("CUDA_VISIBLE_DEVICES").value_or(""), ',');
  const bool has_index =
      std::ranges::any_of(entries, [](const std::string& entry) { return parse_number(entry) >= 0; });
  if (are_alike || !has_index || environment("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") return;
  const std::vector<std::string> order = cuda_order();
  const auto place = [&](const VisibleGpu& gpu) { return std::ranges::find(order, gpu.uuid) - order.begin(); };
  if (std::ranges::all_of(gpus, [&](const VisibleGpu& gpu) { return place(gpu) < std::ssize(order); }))
    return static_cast<void>(std::ranges::sort(gpus, {}, place));
  discovery.gpus.is_order_unknown = true;
  discovery.warnings.push_back({WarningCode::kAmbiguousDevices, "",
                                "CUDA numbers unlike GPUs by speed and could not be asked, so CUDA_VISIBLE_DEVICES may "
                                "mean others than those in the total",
                                "set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs"});
}

void discover_through_nvml(Discovery& discovery, std::size_t cards, const std::vector<int>& fellow_ranks = {}) {
  const auto session = std::make_shared<NvmlSession>();
  session->fellow_ranks = fellow_ranks;
  if (!session->library.failure().empty()) {
    return discovery.unavailable.push_back(
        {kNvidiaKind, session->library.failure(),
         "install the NVIDIA driver; in a container, pass --gpus all, or give --dcgm-exporter", cards > 0});
  }
  unsigned count = 0;
  const nvml::Status status =
      session->status != nvml::kSuccess ? session->status : persist([&] { return nvml::call(session->count, &count); });
  if (status != nvml::kSuccess) return discovery.unavailable.push_back(explain(status, kNvmlLibrary));
  if (count == 0) return discovery.unavailable.push_back({kNvidiaKind, "the driver has none", "check nvidia-smi"});
  discovery.gpu_numbers = static_cast<int>(count);
  discovery.has_fenced_gpus = cards > count;
  std::vector<VisibleGpu> gpus;
  for (unsigned index = 0; index < count; ++index) {
    nvml::Handle handle = nullptr;
    if (const nvml::Status found = persist([&] { return nvml::call(session->handle, index, &handle); });
        found != nvml::kSuccess) {
      discovery.unavailable.push_back(explain(found, fmt::format("gpu{}", index)));
      continue;
    }
    const auto gpu = open_nvidia_gpu(session, handle, index);
    gpus.push_back(as_cuda_sees(gpu->devices.front()));
    if (gpu->channels.empty()) {
      discovery.unavailable.push_back(
          {kNvidiaKind, fmt::format("gpu{} ({}) reports neither power nor energy", index, gpus.back().name),
           "some virtual and low-end GPUs have no sensor; use an external meter", true});
      continue;
    }
    gpus.back().device = gpu->devices.front().id;
    discovery.sources.push_back(gpu);
  }
  put_in_cuda_order(gpus, discovery);
  discovery.gpus.add("CUDA_VISIBLE_DEVICES", std::move(gpus));
}

}  // namespace

void discover_nvidia(Discovery& discovery, const SensorOptions& options) {
  const std::vector<PciGpu> cards = pci_gpus("0x10de");
  if (!options.may_sleep || cards.size() != 1 || !is_asleep(cards.front().folder)) {
    discover_through_nvml(discovery, cards.size(), options.fellow_ranks);
    for (UnavailableSensor& missing : discovery.unavailable) missing.dcgm_reads = true;
    return;
  }
  // A laptop's. Starting NVML would wake it.
  Device gpu{"gpu0", DeviceKind::kGpu, "NVIDIA GPU", "", local_identity(cards.front().address), "nvidia"};
  gpu.identity.pci_address = cards.front().address;
  discovery.sources.push_back(suspended_device(gpu, cards.front().folder, [] {
    Discovery awake;
    discover_through_nvml(awake, 1);
    return awake.sources.empty() ? nullptr : awake.sources.front();
  }));
  discovery.gpu_numbers = 1;
}

}  // namespace truewatt
