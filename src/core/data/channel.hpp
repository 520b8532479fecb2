#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/names.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

using Facts = std::map<std::string, std::string>;
/// Empty if it is not known.
inline std::string fact(const Facts& facts, const std::string& key) { return facts.contains(key) ? facts.at(key) : ""; }

/// A module holds a GPU and a CPU, and is less than a node.
enum class DeviceKind { kGpu, kCpu, kMemory, kNode, kOther, kModule };
template <>
struct Names<DeviceKind> {
  static constexpr std::array<std::string_view, 6> kAll{"gpu", "cpu", "memory", "node", "other", "module"};
};

/// Something that draws power. Devices form a tree, and a total never holds both a device and its parent.
struct Device {
  std::string id;  ///< such as "gpu0"
  DeviceKind kind = DeviceKind::kOther;
  std::string name;      ///< the product, if known
  std::string parent;    ///< the device whose readings include this one
  std::string left_out;  ///< why the default total leaves it out; empty if it does not
  Facts facts;           ///< uuid, driver and the like
};

/// More than the device could ever draw.
double ceiling_w(const Device& device);

/// A device's fact that keeps it out of every total, and says why.
constexpr const char* kApart = "apart";
/// A GPU's fact that its readings include CPU cores.
constexpr const char* kIncludesCpu = "includes_cpu";
/// A rail's fact that 0 W is a true reading of it.
constexpr const char* kMayBeOff = "may_be_off";
/// A device's fact that its readings are estimates themselves, good to this fraction.
constexpr const char* kStatedDoubt = "stated_doubt";
/// A device's fact that the time of each reading is known only to within this many seconds.
constexpr const char* kAgeReach = "age_reach_s";
/// Why a total leaves out what is not a GPU.
constexpr const char* kSharedWithOtherJobs = "is shared, as the job holds only part of the node";

/// What a channel reads. The first five carry energy; the others describe the device's state.
enum class Quantity {
  kPower,         ///< a power reading of unknown making
  kDefaultPower,  ///< NVIDIA's plain reading, whose averaging depends on card and driver
  kInstantPower,
  kAveragePower,
  kEnergy,
  kTemperature,
  kCoreClock,
  kMemoryClock,
  kUtilization,
  kMemoryUsed,
  kPerformanceState,
  kClockEvents,
  kPowerLimit,
  kProcesses,
  kMemoryTemperature,
  kOtherProcesses,
  kAsleep,
};
template <>
struct Names<Quantity> {
  static constexpr auto kAll = std::to_array<std::string_view>(
      {"power", "default_power", "instant_power", "average_power", "energy", "temperature_c", "sm_clock_mhz",
       "memory_clock_mhz", "utilization_percent", "memory_used_mib", "performance_state", "clock_event_reasons",
       "enforced_limit_w", "processes", "memory_temperature_c", "other_processes", "asleep"});
};

constexpr bool is_power(Quantity quantity) { return quantity < Quantity::kEnergy; }
constexpr bool is_status(Quantity quantity) { return quantity > Quantity::kEnergy; }

/// Bits of `Quantity::kClockEvents`, as NVML defines them.
constexpr std::uint64_t kPowerCapEvents = 0x4 | 0x80;
constexpr std::uint64_t kThermalEvents = 0x20 | 0x40;

inline std::vector<std::string> clock_event_names(std::uint64_t bits) {
  constexpr std::array kNames{"idle",
                              "application clocks",
                              "power cap",
                              "hardware slowdown",
                              "sync boost",
                              "heat",
                              "heat (hardware)",
                              "power brake",
                              "display"};
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < kNames.size(); ++bit) {
    if (((bits >> bit) & 1U) != 0) names.emplace_back(kNames.at(bit));
  }
  return names;
}

struct Channel {
  std::string id;  ///< such as "gpu0/power"
  std::string device;
  Quantity quantity = Quantity::kPower;
  std::string origin;  ///< the column, call or file that it is read from
  double wrap_j = 0;   ///< where a counter returns to zero; 0 if it does not
  double poll_s = 0;   ///< the longest planned time between polls; 0 if unknown
  ModelPrior model;
  double scale = 1;  ///< watts, joules or status units per raw count of a live source
};

}  // namespace truewatt
