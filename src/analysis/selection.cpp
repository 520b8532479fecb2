#include "analysis/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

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
  if (!lies_within(device.kind, boundary)) {
    return device.kind == DeviceKind::kNode ? "holds the other devices"
           : boundary == Boundary::kNode    ? "is part of the node"
                                            : "lies outside the boundary";
  }
  if (options.gpus.empty()) return options.boundary && device.kind != DeviceKind::kGpu ? "" : device.left_out;
  const bool named = std::ranges::any_of(options.gpus, [&](auto& name) { return is_named(device, name); });
  return named || device.kind != DeviceKind::kGpu ? "" : "is not named by --gpu";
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
  const auto nodes = static_cast<std::size_t>(std::ranges::count(devices, DeviceKind::kNode, &Device::kind));
  const bool by_node = nodes > 0 && (!is_command || nodes == devices.size());
  const Boundary boundary = options.boundary.value_or(!options.gpus.empty() ? Boundary::kGpu
                                                      : by_node             ? Boundary::kNode
                                                                            : Boundary::kComponents);

  std::vector<std::string> reasons;
  reasons.reserve(devices.size());
  for (const Device& device : devices) reasons.push_back(reason_to_leave_out(device, options, boundary));
  const std::vector<std::string> on_their_own = reasons;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const auto parent = std::ranges::find(devices, devices[i].parent, &Device::id);
    if (parent == devices.end() || !reasons[i].empty()) continue;
    if (on_their_own[parent - devices.begin()].empty() || parent->kind != DeviceKind::kNode)
      reasons[i] = "is part of " + parent->id;
  }
  if (std::ranges::count(reasons, "") == 0) {
    if (options.boundary) {
      throw UsageError(fmt::format("no sensor lies within the boundary '{}'", name_of(boundary)),
                       "the devices are " + join(ids, ", "));
    }
    throw Error(fmt::format("there is nothing to total: {} {}", ids.front(), reasons.front()),
                "choose devices with --gpu or --boundary");
  }
  return reasons;
}

}  // namespace truewatt
