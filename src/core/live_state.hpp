#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/channel.hpp"

namespace truewatt {

/// A device as it is now.
struct LiveDevice {
  Device device;
  bool in_total = false;
  double joules = 0;  ///< since sampling began; it never goes back
  bool has_energy = false;
  std::optional<double> watts;  ///< absent if there is no fresh reading
  std::map<Quantity, double> status;
  std::size_t reads = 0;
  std::size_t failed_reads = 0;
  std::size_t restarts = 0;

  [[nodiscard]] std::optional<double> state(Quantity quantity) const {
    return status.contains(quantity) ? std::optional(status.at(quantity)) : std::nullopt;
  }
  [[nodiscard]] std::uint64_t clock_events() const {
    return static_cast<std::uint64_t>(state(Quantity::kClockEvents).value_or(0));
  }
};

/// A sensor that cannot be read.
struct Absence {
  std::string kind;  ///< such as "NVIDIA GPUs"
  std::string why;
  std::string remedy;  ///< empty if the machine simply has none
  bool hardware_present = false;
};

}  // namespace truewatt
