#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace truewatt {

/// What is used of amdgpu's gpu_metrics table. A field that the firmware leaves unfilled is absent.
struct AmdMetrics {
  int format = 0;
  int content = 0;
  bool is_known = false;  ///< its version, and the table is whole
  std::optional<std::int64_t> watts;
  std::optional<std::int64_t> energy_ticks;
  std::optional<std::int64_t> firmware_ticks;
  std::optional<std::int64_t> busy_percent;
};
constexpr double kAmdEnergyTickJ = 1.0 / 65536;
constexpr double kAmdFirmwareTickNs = 10;

AmdMetrics parse_amd_metrics(std::string_view table);

}  // namespace truewatt
