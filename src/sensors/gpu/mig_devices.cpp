#include "sensors/gpu/mig_devices.hpp"

namespace truewatt {

std::vector<MigListing::Instance> mig_devices_of(const NvmlSession& driver, nvml::Handle gpu) {
  std::vector<MigListing::Instance> found;
  unsigned most = 0;
  nvml::call(driver.mig_count, gpu, &most);
  for (unsigned i = 0; i < most; ++i) {
    nvml::Handle handle = nullptr;
    if (nvml::call(driver.mig_handle, gpu, i, &handle) != nvml::kSuccess) continue;
    MigListing::Instance& one = found.emplace_back();
    nvml::call(driver.mig_id, handle, &one.gpu_instance);
    nvml::call(driver.mig_compute_id, handle, &one.compute_instance);
    one.uuid = nvml_text(driver.uuid, handle);
    // Listing a GPU's profiles takes privilege, but a name such as "NVIDIA H100 80GB HBM3 MIG 3g.40gb" does not.
    const std::string name = nvml_text(driver.name, handle);
    if (const std::size_t at = name.rfind("MIG "); at != std::string::npos) one.profile = name.substr(at + 4);
    if (nvml::Attributes sizes{}; nvml::call(driver.attributes, handle, &sizes) == nvml::kSuccess) {
      one.multiprocessors = sizes.multiprocessors;
      one.memory_mib = static_cast<double>(sizes.memory_mib);
    }
  }
  return found;
}

std::vector<MigListing> list_mig(const std::vector<Device*>& devices) {
  std::optional<NvmlSession> driver;  // starting it would wake a laptop's GPU, which has no index while it sleeps
  std::vector<MigListing> listings;
  for (const Device* device : devices) {
    if (!device->identity.nvml_index) continue;
    if (!driver) driver.emplace();
    nvml::Handle gpu = nullptr;
    unsigned mode = 0;
    unsigned next_mode = 0;
    if (driver->status == nvml::kSuccess &&
        nvml::call(driver->handle, static_cast<unsigned>(*device->identity.nvml_index), &gpu) == nvml::kSuccess &&
        nvml::call(driver->mig_mode, gpu, &mode, &next_mode) == nvml::kSuccess)
      listings.push_back({device->id, mode != 0, next_mode != 0, mig_devices_of(*driver, gpu)});
  }
  return listings;
}

}  // namespace truewatt
