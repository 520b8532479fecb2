#pragma once

#include <cmath>
#include <optional>
#include <string>
#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/option.hpp"
#include "core/data/device.hpp"

namespace truewatt {

enum class Knob {
  kPowerLimit,
  kCoreLock,
  kMemoryLock,
  kCoreApplication,
  kMemoryApplication,
  kPersistence,
  kComputeMode
};
template <>
struct Names<Knob> {
  static constexpr auto kAll =
      std::to_array<std::string_view>({"power limit", "clock lock", "memory clock lock", "application clock",
                                       "application memory clock", "persistence", "compute mode"});
};
constexpr bool is_lock(Knob knob) { return knob == Knob::kCoreLock || knob == Knob::kMemoryLock; }

struct Setting {
  std::string device;
  std::string uuid;
  std::string file;  ///< that holds the power limit, for a device that is not NVIDIA's
  Knob knob = Knob::kPowerLimit;
  double value = 0;  ///< watts, MHz or a mode's number; for a lock, 0 is unlocked

  /// Drivers round to whole watts, or to eighths of one.
  [[nodiscard]] bool agrees_with(double other) const { return std::abs(value - other) < 1; }
  /// Such as "250 W" or "unlocked".
  [[nodiscard]] std::string value_text() const;
};

/// The device would not take a setting.
class Refusal : public Error {
 public:
  enum class Why { kPermission, kUnsupported, kOther };
  Refusal(const std::string& cause, std::string remedy, Why its_why) : Error(cause, std::move(remedy)), why(its_why) {}
  Why why;
};

/// The settings that the user asks for, before it is known which devices they mean.
struct RequestedSettings {
  std::optional<double> power_w;
  std::optional<double> cpu_power_w;
  std::optional<double> clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<bool> persistence;
  std::optional<ComputeMode> compute_mode;

  [[nodiscard]] bool any_for_gpus() const {
    return power_w || clock_mhz || memory_clock_mhz || persistence || compute_mode;
  }
  [[nodiscard]] bool any() const { return any_for_gpus() || cpu_power_w; }
};

void bind_as_root(Options& options);
/// The settings that a sweep does not vary, and --as-root.
void bind_modes(Options& options, RequestedSettings& requested);
void bind_settings(Options& options, RequestedSettings& requested);
/// "250W" or "250". Throws a UsageError.
double parse_power(const std::string& text, const std::string& flag);
double parse_megahertz(const std::string& text, const std::string& flag);

}  // namespace truewatt
