#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/data/channel.hpp"
#include "core/formats/facts.hpp"

namespace truewatt {

/// One line of Prometheus's text format.
struct MetricLine {
  std::string name;
  Facts labels;
  std::optional<double> value;  ///< absent for NaN and infinity
  std::optional<double> time_s;
};

/// Nothing for a comment, or for any other line that is no sample.
std::optional<MetricLine> parse_metric_line(std::string_view line);

/// What one of DCGM's fields holds, as dcgm-exporter names it.
struct DcgmField {
  std::string_view name;
  Quantity quantity;
  double scale;
};
inline constexpr auto kDcgmFields = std::to_array<DcgmField>({
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", Quantity::kEnergy, 1e-3},
    {"DCGM_FI_DEV_POWER_USAGE", Quantity::kDefaultPower, 1},
    {"DCGM_FI_DEV_GPU_TEMP", Quantity::kTemperature, 1},
    {"DCGM_FI_DEV_MEMORY_TEMP", Quantity::kMemoryTemperature, 1},
    {"DCGM_FI_DEV_SM_CLOCK", Quantity::kCoreClock, 1},
    {"DCGM_FI_DEV_MEM_CLOCK", Quantity::kMemoryClock, 1},
    {"DCGM_FI_DEV_GPU_UTIL", Quantity::kUtilization, 1},
    {"DCGM_FI_DEV_FB_USED", Quantity::kMemoryUsed, 1},
    // From dcgm-exporter 4.9 on.
    {"DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", Quantity::kEnergy, 1},
    {"DCGM_FI_DEV_BOARD_POWER_WATTS", Quantity::kDefaultPower, 1},
    {"DCGM_FI_DEV_GPU_TEMP_CELSIUS", Quantity::kTemperature, 1},
    {"DCGM_FI_DEV_SM_CLOCK_HERTZ", Quantity::kCoreClock, 1e-6},
    {"DCGM_FI_DEV_GPU_UTIL_RATIO", Quantity::kUtilization, 100},
    {"DCGM_FI_DEV_FB_USED_BYTES", Quantity::kMemoryUsed, 1.0 / (1U << 20U)},
});

}  // namespace truewatt
