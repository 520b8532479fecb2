#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "core/names.hpp"
#include "core/sensor_model.hpp"

namespace truewatt {

using Facts = std::map<std::string, std::string>;
/// Empty if it is not known.
inline std::string fact(const Facts& facts, const std::string& key) { return facts.contains(key) ? facts.at(key) : ""; }

enum class DeviceKind { kGpu, kCpu, kMemory, kNode, kOther };
template <>
struct Names<DeviceKind> {
  static constexpr std::array<std::string_view, 5> kAll{"gpu", "cpu", "memory", "node", "other"};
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
};
template <>
struct Names<Quantity> {
  static constexpr std::array<std::string_view, 14> kAll{"power",
                                                         "default_power",
                                                         "instant_power",
                                                         "average_power",
                                                         "energy",
                                                         "temperature_c",
                                                         "sm_clock_mhz",
                                                         "memory_clock_mhz",
                                                         "utilization_percent",
                                                         "memory_used_mib",
                                                         "performance_state",
                                                         "clock_event_reasons",
                                                         "enforced_limit_w",
                                                         "processes"};
};

constexpr bool is_power(Quantity quantity) { return quantity < Quantity::kEnergy; }
constexpr bool is_status(Quantity quantity) { return quantity > Quantity::kEnergy; }

/// Bits of `Quantity::kClockEvents`, as NVML defines them.
constexpr std::uint64_t kPowerCapEvents = 0x4 | 0x80;
constexpr std::uint64_t kThermalEvents = 0x20 | 0x40;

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
