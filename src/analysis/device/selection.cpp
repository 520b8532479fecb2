#include "analysis/device/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

bool is_named(const Device& device, const std::string& name) {
  const auto uuid = device.facts.find("uuid");
  return device.kind == DeviceKind::kGpu &&
         (device.id == name || device.id == "gpu" + name ||
          (uuid != device.facts.end() && name.size() > 4 && uuid->second.starts_with(name)));
}

bool lies_within(DeviceKind kind, Boundary boundary) {
  switch (boundary) {
    case Boundary::kGpu:
      return kind == DeviceKind::kGpu;
    case Boundary::kCpu:
      return kind == DeviceKind::kCpu || kind == DeviceKind::kMemory;
    case Boundary::kComponents:
      return kind != DeviceKind::kNode;
    case Boundary::kNode:
    case Boundary::kFacility:
      break;
  }
  return kind == DeviceKind::kNode;
}

std::string reason_to_leave_out(const Device& device, const AnalysisOptions& options, Boundary boundary) {
  if (device.facts.contains(kApart)) return device.facts.at(kApart);
  if (!lies_within(device.kind, boundary)) {
    return boundary == Boundary::kNode                                              ? "is part of the node"
           : device.kind == DeviceKind::kNode || device.kind == DeviceKind::kModule ? "holds other devices"
                                                                                    : "lies outside the boundary";
  }
  if (options.gpus.empty()) return options.boundary && device.kind != DeviceKind::kGpu ? "" : device.left_out;
  const bool named = std::ranges::any_of(options.gpus, [&](auto& name) { return is_named(device, name); });
  return named || device.kind != DeviceKind::kGpu ? "" : "is not named by --gpu";
}

/// From its parent outwards.
std::vector<std::size_t> ancestors_of(std::size_t device, const std::vector<Device>& devices) {
  std::vector<std::size_t> found;
  while (!devices[device].parent.empty() && found.size() < devices.size()) {
    device = std::ranges::find(devices, devices[device].parent, &Device::id) - devices.begin();
    if (device == devices.size()) break;
    found.push_back(device);
  }
  return found;
}

/// A node or module stands for its parts only if it is counted. The parts of any other device never count.
void count_each_part_once(const std::vector<Device>& devices, std::vector<std::string>& reasons) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].kind != DeviceKind::kGpu || reasons[i].empty()) continue;
    for (const std::size_t outer : ancestors_of(i, devices)) {
      if (devices[outer].kind == DeviceKind::kModule && reasons[outer].empty())
        reasons[outer] = "holds a GPU that is left out";
    }
  }
  const std::vector<std::string> on_their_own = reasons;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const std::size_t outer : ancestors_of(i, devices)) {
      const bool is_container = devices[outer].kind == DeviceKind::kNode || devices[outer].kind == DeviceKind::kModule;
      if (reasons[i].empty() && (on_their_own[outer].empty() || !is_container))
        reasons[i] = "is part of " + devices[outer].id;
    }
  }
}

/// What must be measured to give the boundary that is asked for.
AnalysisOptions before_scaling(const std::vector<Device>& devices, AnalysisOptions options) {
  const auto has = [&](DeviceKind kind) { return std::ranges::count(devices, kind, &Device::kind) > 0; };
  if (options.scaling.node_factor) {
    options.boundary = has(DeviceKind::kGpu) ? Boundary::kGpu : Boundary::kComponents;
  } else if (options.scaling.pue || options.boundary == Boundary::kNode) {
    options.boundary = Boundary::kNode;
    if (!has(DeviceKind::kNode)) {
      throw UsageError("no sensor lies within the boundary 'node'",
                       "add a meter, or scale from the devices with your own factor, such as --node-factor 1.5");
    }
  }
  return options;
}

}  // namespace

std::vector<std::string> select_devices(const std::vector<Device>& devices, const AnalysisOptions& asked,
                                        bool is_command) {
  const AnalysisOptions options = before_scaling(devices, asked);
  std::vector<std::string> ids;
  ids.reserve(devices.size());
  for (const Device& device : devices) ids.push_back(printable(device.id));
  for (const std::string& name : options.gpus) {
    if (std::ranges::none_of(devices, [&](auto& device) { return is_named(device, name); })) {
      throw UsageError("--gpu: there is no GPU " + quote(name), "the devices are " + join(ids, ", "));
    }
  }
  const auto is_part = [](const Device& device) {
    return device.kind != DeviceKind::kNode && !device.facts.contains(kApart);
  };
  const bool has_node =
      std::ranges::any_of(devices, [](auto& d) { return d.kind == DeviceKind::kNode && !d.facts.contains(kApart); });
  const bool by_node = has_node && (!is_command || std::ranges::none_of(devices, is_part));
  const Boundary boundary = options.boundary.value_or(!options.gpus.empty() ? Boundary::kGpu
                                                      : by_node             ? Boundary::kNode
                                                                            : Boundary::kComponents);

  std::vector<std::string> reasons;
  reasons.reserve(devices.size());
  for (const Device& device : devices) reasons.push_back(reason_to_leave_out(device, options, boundary));
  count_each_part_once(devices, reasons);
  if (std::ranges::count(reasons, "") == 0) {
    if (options.boundary) {
      throw UsageError(fmt::format("no sensor lies within the boundary '{}'", name_of(boundary)),
                       "the devices are " + join(ids, ", "));
    }
    throw Error(fmt::format("there is nothing to total: {} {}", ids.front(), reasons.front()),
                "choose devices with --gpu, --devices or --boundary");
  }
  return reasons;
}

}  // namespace truewatt
