#pragma once

#include <optional>
#include <string>
#include <vector>

namespace truewatt {

/// What any user may know of a GPU's MIG mode and instances.
struct MigListing {
  /// A compute instance, which CUDA takes for a device.
  struct Instance {
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    std::string profile;  ///< such as "3g.40gb"; empty if the driver does not tell
    std::string uuid;
    std::optional<double> multiprocessors;
    std::optional<double> memory_mib;  ///< of its GPU instance
  };

  std::string device;
  bool is_on = false;
  bool is_on_after_reset = false;
  std::vector<Instance> instances;
};

}  // namespace truewatt
