#pragma once

#include <vector>

#include "core/data/device.hpp"
#include "core/data/mig_listing.hpp"
#include "sensors/gpu/nvml_session.hpp"

namespace truewatt {

std::vector<MigListing::Instance> mig_devices_of(const NvmlSession& driver, nvml::Handle gpu);
/// For each of these devices that is an NVIDIA GPU with MIG, whether that is on or off.
std::vector<MigListing> list_mig(const std::vector<Device*>& devices);

}  // namespace truewatt
