#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/channel.hpp"
#include "core/warning.hpp"

namespace truewatt {

struct VisibleGpu {
  std::string name;
  std::string uuid;
  std::vector<std::string> instances;  ///< UUIDs of its MIG instances
  Device* device = nullptr;            ///< null if it has no sensor
};

/// Marks as left out the GPUs that CUDA_VISIBLE_DEVICES (`list`) hides. `gpus` are in PCI order.
void leave_out_hidden_gpus(const std::vector<VisibleGpu>& gpus, const std::optional<std::string>& list,
                           bool in_pci_order, std::vector<Warning>& warnings);

}  // namespace truewatt
