#include "sensors/visible_gpus.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"

namespace truewatt {
namespace {

std::optional<std::size_t> resolve(const std::vector<VisibleGpu>& gpus, const std::string& entry) {
  if (const auto index = parse_number(entry)) {
    return *index >= 0 && *index < static_cast<double>(gpus.size()) ? std::optional(static_cast<std::size_t>(*index))
                                                                    : std::nullopt;
  }
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < gpus.size() && entry.size() > 4; ++i) {
    const bool is_instance =
        std::ranges::any_of(gpus[i].instances, [&](auto& uuid) { return uuid.starts_with(entry); }) ||
        entry.starts_with("MIG-" + gpus[i].uuid + "/");
    if (!gpus[i].uuid.starts_with(entry) && !is_instance) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

}  // namespace

void leave_out_hidden_gpus(const std::vector<VisibleGpu>& gpus, const std::optional<std::string>& list,
                           bool in_pci_order, std::vector<Warning>& warnings) {
  if (!list) return;
  std::set<std::size_t> visible;
  bool by_index = false;
  for (const std::string& entry : split(*list, ',')) {
    const auto gpu = resolve(gpus, entry);
    if (!gpu) break;  // CUDA ends the list at the first entry that it cannot use
    visible.insert(*gpu);
    by_index = by_index || parse_number(entry);
    if (entry.starts_with("MIG-")) {
      warnings.push_back({WarningCode::kAmbiguousDevices, "",
                          "the command sees a MIG instance, but power is measured for the whole card",
                          "keep the card's other instances idle"});
    }
  }
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (!visible.contains(i) && gpus[i].device != nullptr)
      gpus[i].device->left_out = "is hidden by CUDA_VISIBLE_DEVICES=" + printable(*list);
  }
  const bool mixed = std::ranges::any_of(gpus, [&](const VisibleGpu& gpu) { return gpu.name != gpus.front().name; });
  if (by_index && mixed && !in_pci_order && visible.size() < gpus.size()) {
    warnings.push_back(
        {WarningCode::kAmbiguousDevices, "",
         "CUDA numbers unlike GPUs by speed, so CUDA_VISIBLE_DEVICES may mean others than those in the total",
         "set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs"});
  }
}

}  // namespace truewatt
