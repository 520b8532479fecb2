#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "sensors/source.hpp"

namespace truewatt {

/// Whether the kernel has powered down the PCI device of this sysfs folder. Asking does not wake it.
bool is_asleep(const std::filesystem::path& pci_folder);

/// Stands in for a sleeping GPU, which any read would wake and keep awake. Once something else has woken it, `open`
/// gives the real source, or null.
std::shared_ptr<Source> suspended_device(Device gpu, const std::filesystem::path& pci_folder,
                                         std::function<std::shared_ptr<Source>()> open);

}  // namespace truewatt
