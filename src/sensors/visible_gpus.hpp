#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/data/warning.hpp"

namespace truewatt {

/// A GPU as its vendor's runtime counts it.
struct VisibleGpu {
  std::string name;
  std::string uuid;
  std::vector<std::string> instances;  ///< UUIDs of its MIG instances
  std::string device;                  ///< the id of the device that measures it; empty if it has no sensor
};

/// Understands variables such as CUDA_VISIBLE_DEVICES, which hide some GPUs from a process.
class GpuLists {
 public:
  /// `gpus` are what `variable` chooses among, in its runtime's order.
  void add(const std::string& variable, std::vector<VisibleGpu> gpus) { lists_[variable] = std::move(gpus); }
  /// Those that this process's setting of `variable` leaves, in its order.
  [[nodiscard]] std::vector<VisibleGpu> left_by(const std::string& variable) const;
  [[nodiscard]] bool knows(const std::string& variable) const { return lists_.contains(variable); }
  /// The ids of the devices that `variable=list` hides.
  [[nodiscard]] std::set<std::string> hidden_by(const std::string& variable, const std::string& list) const;
  /// By device, the setting in this process's environment that hides it. Warns of what is unclear about that.
  std::map<std::string, std::string> hidden_here(std::vector<Warning>& warnings) const;
  /// Where regions ran, as a recording says it, given the setting of such a variable in their process. For a kernel
  /// it is its own GPU's UUID that follows the "=".
  [[nodiscard]] std::string place_of_regions(const std::string& setting, bool is_kernel) const;

  bool is_order_unknown = false;  ///< so that an index in such a variable may mean another GPU

 private:
  std::map<std::string, std::vector<VisibleGpu>> lists_;
};

}  // namespace truewatt
