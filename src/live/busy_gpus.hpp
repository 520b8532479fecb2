#pragma once

#include <string>
#include <vector>

#include "core/data/device.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// Other work on a GPU, whose settings are then not ours to change unless the user names it.
struct Holding {
  std::string device;
  pid_t process = 0;

  [[nodiscard]] std::string describe() const;
};

/// The processes on these GPUs, but for this one's ancestors and descendants, and the descendants of `allies`.
std::vector<Holding> others_on(const std::vector<Device>& devices, const Discovery& discovery,
                               std::vector<pid_t> allies);

/// Throws an Error if there are any.
void require_no_others(const std::vector<Holding>& others, const std::vector<Device>& devices);
/// Takes their GPUs out, and returns a line about each. Throws an Error if no GPU is left.
std::vector<std::string> spare_others(const std::vector<Holding>& others, std::vector<Device>& devices);

}  // namespace truewatt
