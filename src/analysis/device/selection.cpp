#include "analysis/device/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

using Reason = Exclusion::Reason;

bool is_named(const Device& device, const std::string& name) {
  return device.kind == DeviceKind::kGpu && (device.id == name || device.id == "gpu" + name ||
                                             (name.size() > 4 && device.identity.key().starts_with(name)));
}

bool is_container(const Device& device) {
  return device.kind == DeviceKind::kNode || device.kind == DeviceKind::kModule;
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

std::optional<Exclusion> reason_to_leave_out(const Device& device, const Selection& selection, Boundary boundary) {
  if (device.apart) return device.apart;
  if (!lies_within(device.kind, boundary)) {
    if (boundary == Boundary::kNode) return Exclusion{Reason::kPartOfNode};
    return Exclusion{is_container(device) ? Reason::kHoldsOthers : Reason::kOutsideBoundary};
  }
  if (selection.gpus.empty())
    return selection.boundary && device.kind != DeviceKind::kGpu ? std::nullopt : device.left_out;
  const bool named = std::ranges::any_of(selection.gpus, [&](auto& name) { return is_named(device, name); });
  return named || device.kind != DeviceKind::kGpu ? std::nullopt : std::optional(Exclusion{Reason::kNotSelected});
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
void count_each_part_once(const std::vector<Device>& devices, Exclusions& reasons) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].kind != DeviceKind::kGpu || !reasons[i]) continue;
    for (const std::size_t outer : ancestors_of(i, devices)) {
      if (devices[outer].kind == DeviceKind::kModule && !reasons[outer])
        reasons[outer] = Exclusion{Reason::kHoldsExcludedGpu};
    }
  }
  const Exclusions on_their_own = reasons;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const std::size_t outer : ancestors_of(i, devices)) {
      if (!reasons[i] && (!on_their_own[outer] || !is_container(devices[outer])))
        reasons[i] = Exclusion{Reason::kPartOf, devices[outer].id};
    }
  }
}

/// What must be measured to give the boundary that is asked for.
Selection before_scaling(const std::vector<Device>& devices, Selection selection) {
  const auto has = [&](DeviceKind kind) { return std::ranges::count(devices, kind, &Device::kind) > 0; };
  if (selection.scaling.node_factor) {
    selection.boundary = has(DeviceKind::kGpu) ? Boundary::kGpu : Boundary::kComponents;
  } else if (selection.scaling.pue || selection.boundary == Boundary::kNode) {
    selection.boundary = Boundary::kNode;
    if (!has(DeviceKind::kNode)) {
      throw UsageError("no sensor lies within the boundary 'node'",
                       "add a meter, or scale from the devices with your own factor, such as --node-factor 1.5");
    }
  }
  return selection;
}

/// What is named counts, unless it lies within another that is named.
Exclusions choose_by_id(const std::vector<Device>& devices, const std::vector<std::string>& chosen) {
  const auto is_chosen = [&](std::size_t i) { return std::ranges::count(chosen, devices[i].id) > 0; };
  Exclusions reasons(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (!is_chosen(i)) reasons[i] = Exclusion{Reason::kNotChosen};
    for (const std::size_t outer : ancestors_of(i, devices)) {
      if (is_chosen(outer)) reasons[i] = Exclusion{Reason::kPartOf, devices[outer].id};
    }
  }
  return reasons;
}

}  // namespace

std::optional<Warning> doubt_about_overlap(const std::vector<DeviceResult>& devices, const Selection& selection) {
  if (!selection.devices.empty() || !selection.gpus.empty()) return std::nullopt;
  const bool by_node = std::ranges::any_of(devices, [](auto& one) { return one.in_total && is_container(one.device); });
  std::vector<std::string> counted;
  std::vector<std::string> doubted;
  for (const DeviceResult& one : devices) {
    const Device& device = one.device;
    if (one.in_total) counted.push_back(device.id);
    if (device.apart && device.apart->reason == Reason::kUnplaced &&
        (!by_node || is_container(device) || device.parent.empty()) &&
        (!selection.boundary || lies_within(device.kind, *selection.boundary)))
      doubted.push_back(device.id);
  }
  if (doubted.empty()) return std::nullopt;
  const auto joules_of = [&](const std::vector<std::string>& ids) {
    double sum = 0;
    for (const DeviceResult& one : devices)
      sum += std::ranges::count(ids, one.device.id) > 0 ? one.usage.energy.value_or(Energy{}).joules : 0;
    return sum;
  };
  const std::string outermost = join(joules_of(doubted) > joules_of(counted) ? doubted : counted, ",");
  return Warning{
      WarningCode::kAmbiguousDevices, "",
      fmt::format("the file does not show whether {} and {} overlap, so the total has only the latter",
                  describe_some(doubted, 8), describe_some(counted, 8)),
      fmt::format("give --devices {} if nothing overlaps, or else name only the outermost, such as --devices {}",
                  shell_word(join(counted, ",") + "," + join(doubted, ",")), shell_word(outermost))};
}

Exclusions select_devices(const std::vector<Device>& devices, const Selection& asked, bool is_command) {
  const Selection selection = before_scaling(devices, asked);
  std::vector<std::string> ids;
  ids.reserve(devices.size());
  for (const Device& device : devices) ids.push_back(printable(device.id));
  for (const std::string& name : selection.gpus) {
    if (std::ranges::none_of(devices, [&](auto& device) { return is_named(device, name); })) {
      throw UsageError("--gpu: there is no GPU " + quote(name), "the devices are " + join(ids, ", "));
    }
  }
  for (const std::string& id : selection.devices) {
    if (std::ranges::count(devices, id, &Device::id) == 0)
      throw UsageError("--devices: there is no device " + quote(id), "the devices are " + join(ids, ", "));
  }
  if (!selection.devices.empty()) return choose_by_id(devices, selection.devices);
  const auto is_part = [](const Device& device) { return device.kind != DeviceKind::kNode && !device.apart; };
  const bool has_node = std::ranges::any_of(devices, [](auto& d) { return d.kind == DeviceKind::kNode && !d.apart; });
  const bool by_node = has_node && (!is_command || std::ranges::none_of(devices, is_part));
  const Boundary boundary = selection.boundary.value_or(!selection.gpus.empty() ? Boundary::kGpu
                                                        : by_node               ? Boundary::kNode
                                                                                : Boundary::kComponents);

  Exclusions reasons;
  reasons.reserve(devices.size());
  for (const Device& device : devices) reasons.push_back(reason_to_leave_out(device, selection, boundary));
  count_each_part_once(devices, reasons);
  if (std::count(reasons.begin(), reasons.end(), std::nullopt) == 0) {
    if (selection.boundary) {
      throw UsageError(fmt::format("no sensor lies within the boundary '{}'", name_of(boundary)),
                       "the devices are " + join(ids, ", "));
    }
    throw Error(fmt::format("there is nothing to total: {} {}", ids.front(), describe(reasons.front())),
                "choose devices with --gpu, --devices or --boundary");
  }
  return reasons;
}

}  // namespace truewatt
