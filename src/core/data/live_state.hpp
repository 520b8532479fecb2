#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"

namespace truewatt {

/// Unknown if the process cannot be seen from here.
enum class GroupKind { kUnknown, kCgroup, kContainer, kSlurmJob };
template <>
struct Names<GroupKind> {
  static constexpr std::array<std::string_view, 4> kAll{"unknown", "cgroup", "container", "slurm_job"};
};

constexpr std::size_t kContainerIdDigits = 12;

/// A process's estimated part of a device's power above idle.
struct LiveProcess {
  int process = 0;
  std::string name;
  GroupKind group_kind = GroupKind::kUnknown;
  std::string group;
  int instance = -1;  ///< of MIG
  double memory_mib = 0;
  double share = 0;
};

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
  std::vector<LiveProcess> processes;
  bool has_work = false;
  double idle_w = 0;    ///< the least that it was seen to draw at rest; 0 until it has been
  double idle_j = 0;    ///< the part of `joules` that is nobody's
  double wasted_j = 0;  ///< while a process held it and gave it nothing to do

  [[nodiscard]] std::optional<double> state(Quantity quantity) const {
    return status.contains(quantity) ? std::optional(status.at(quantity)) : std::nullopt;
  }
  [[nodiscard]] std::uint64_t clock_events() const {
    return static_cast<std::uint64_t>(state(Quantity::kClockEvents).value_or(0));
  }
};

/// A sensor that cannot be read.
struct UnavailableSensor {
  std::string kind;  ///< such as "NVIDIA GPUs"
  std::string why;
  std::string remedy;  ///< empty if the machine simply has none
  bool hardware_present = false;
  std::optional<DeviceKind> daemon_reads;  ///< what truewatt serve can offer in its place
  bool dcgm_reads = false;
};

}  // namespace truewatt
