#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// What is known about one family of sensors. Each list holds candidates, best first, and never one card's gain.
struct Preset {
  std::vector<std::string_view> names;  ///< the first is the preset's own
  DeviceKind kind = DeviceKind::kGpu;
  std::vector<SensorModel> plain;  ///< the only power reading, or NVIDIA's default one
  std::vector<SensorModel> instant;
  std::vector<SensorModel> average;
  double counter_period_s = 0;
  double idle_w = 0;  ///< for the simulator
  double busy_w = 0;

  [[nodiscard]] ModelPrior prior_for(Quantity quantity) const;
};

const std::vector<Preset>& presets();
/// By name, whatever its case, spaces or dashes. Null if there is none.
const Preset* find_preset(std::string_view name);
/// The same, but throws a UsageError that lists the presets.
const Preset& require_preset(std::string_view name);
std::string preset_names();

/// The preset for an NVIDIA card, from any of its product name, architecture ("ampere") and driver version.
const Preset* nvidia_preset(std::string_view product, std::string_view architecture, std::string_view driver);
/// For an AMD card, from its product name or PCI device id ("0x7408").
const Preset* amd_preset(std::string_view product);
/// For one of an NVIDIA card's channels, whether or not the card has a preset.
ModelPrior nvidia_prior(const Preset* preset, Quantity quantity);

/// NVML defines its average field as a mean over one second, on any card.
ModelPrior nvidia_average();
/// For a BMC, which seldom says how it averages.
ModelPrior bmc_guess();
/// For a counter whose samples carry the times at which they were measured.
ModelPrior exact_counter();
/// For a reading that its source says is a mean over this long; a guess if that cannot be.
ModelPrior stated_mean(double seconds);

}  // namespace truewatt
