#include <cstdlib>

#include "core/sensor/presets.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

/// Nothing unless the machine runs on its batteries.
std::optional<std::int64_t> discharge_uw(const std::vector<std::filesystem::path>& batteries) {
  std::optional<std::int64_t> sum;
  for (const auto& battery : batteries) {
    if (text_in(battery / "status") != "Discharging") continue;
    auto power = PolledFile(battery / "power_now").number();
    if (!power) {
      const auto microvolts = PolledFile(battery / "voltage_now").number();
      const auto microamps = PolledFile(battery / "current_now").number();
      if (!microvolts || !microamps) return std::nullopt;
      power = (*microvolts / 1000) * (*microamps / 1000);
    }
    sum = sum.value_or(0) + std::abs(*power);
  }
  return sum;
}

}  // namespace

void discover_battery(Discovery& discovery, const SensorOptions& /*options*/) {
  constexpr const char* kKind = "Batteries";
  std::vector<std::filesystem::path> batteries = entries_of(host_path("sys/class/power_supply"));
  // A mouse's battery has the scope "Device".
  std::erase_if(batteries,
                [](auto& one) { return text_in(one / "type") != "Battery" || text_in(one / "scope") == "Device"; });
  if (batteries.empty()) return discovery.unavailable.push_back({kKind, "there is none"});
  if (!discharge_uw(batteries))
    return discovery.unavailable.push_back(
        {kKind, "none is discharging", "unplug the charger to measure the whole machine"});
  const auto source = std::make_shared<FileSource>();
  source->is_slow = true;
  source->shortest_wait_s = 0.19;
  source->devices.push_back({"battery", DeviceKind::kNode, text_in(batteries.front() / "model_name"), "",
                             local_identity("battery"), "power_supply"});
  source->add(
      Quantity::kPower, "power_now", 1e-6, [batteries] { return discharge_uw(batteries); }, bmc_guess());
  discovery.sources.push_back(source);
}

}  // namespace truewatt
