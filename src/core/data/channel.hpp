#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/names.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// What a channel reads. The first six carry energy; the others describe the device's state.
enum class Quantity {
  kPower,         ///< a power reading of unknown making
  kDefaultPower,  ///< NVIDIA's plain reading, whose averaging depends on card and driver
  kInstantPower,
  kAveragePower,
  kSampledPower,  ///< each reading comes once, with the time at which the driver took it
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
  kPcieSent,
  kPcieReceived,
  kEncoder,
  kDecoder,
};
template <>
struct Names<Quantity> {
  static constexpr auto kAll = std::to_array<std::string_view>({"power",
                                                                "default_power",
                                                                "instant_power",
                                                                "average_power",
                                                                "sampled_power",
                                                                "energy",
                                                                "temperature_c",
                                                                "sm_clock_mhz",
                                                                "memory_clock_mhz",
                                                                "utilization_percent",
                                                                "memory_used_mib",
                                                                "performance_state",
                                                                "clock_event_reasons",
                                                                "enforced_limit_w",
                                                                "processes",
                                                                "memory_temperature_c",
                                                                "other_processes",
                                                                "asleep",
                                                                "pcie_sent_mib_per_s",
                                                                "pcie_received_mib_per_s",
                                                                "encoder_percent",
                                                                "decoder_percent"});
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

/// What a source says of its own errors. Each goes into the error budget.
struct ChannelUncertainty {
  double stated_share = 0;  ///< its readings are estimates themselves, good to this fraction
  double age_s = 0;         ///< the time of each reading is known only to within this
  double stretched_s = 0;   ///< how much longer its times may make the series look than it was
};

/// What lies between two values of a counter.
enum class Steps {
  kPolled,  ///< a sensor's updates, which have to be found
  kHeld,    ///< steady power, as a meter that reports only changes says
  kSummed,  ///< a run, of which only the energy is known
};

struct Channel {
  std::string id;  ///< such as "gpu0/power"
  std::string device;
  Quantity quantity = Quantity::kPower;
  std::string origin;  ///< the column, call or file that it is read from
  double wrap_j = 0;   ///< where a counter returns to zero; 0 if it does not
  double poll_s = 0;   ///< the longest planned time between polls; 0 if unknown
  ModelPrior model;
  double scale = 1;  ///< watts, joules or status units per raw count of a live source
  ChannelUncertainty uncertainty;
  Steps steps = Steps::kPolled;
};

}  // namespace truewatt
