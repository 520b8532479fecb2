#include "analysis/device/containment.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/units.hpp"

namespace truewatt {

std::vector<Warning> check_containment(Result& result) {
  constexpr double kMostOfOneNodeW = 30e3;
  constexpr double kMostOverParts = 100;
  std::vector<Warning> impossible;
  const auto find = [&](const std::string& id) {
    return std::ranges::find(result.devices, id, [](auto& d) { return d.device.id; });
  };
  const auto is_node = [](const DeviceResult& one) { return one.device.kind == DeviceKind::kNode; };
  // Of several feeds, no one holds the parts.
  const bool has_feeds = std::ranges::count_if(result.devices, [&](auto& d) { return d.in_total && is_node(d); }) > 1;
  for (DeviceResult& whole : result.devices) {
    if (!whole.in_total || !whole.usage.energy ||
        (is_node(whole) ? has_feeds : whole.device.kind != DeviceKind::kModule))
      continue;
    Energy parts;
    for (const DeviceResult& part : result.devices) {
      if (part.device.apart || is_node(part) || !part.usage.energy) continue;
      // Views of the node lie one within the other, and the parts within the innermost.
      auto around = find(part.device.parent);
      for (std::size_t step = 0;
           step < result.devices.size() && around != result.devices.end() && &*around != &whole && is_node(*around);
           ++step)
        around = find(around->device.parent);
      if (around != result.devices.end() && &*around == &whole) parts += *part.usage.energy;
    }
    Energy& energy = *whole.usage.energy;
    const double seconds = result.window.length();
    const bool is_too_low =
        parts.low_j() * (1 - kUncalibratedTolerance) > energy.high_j() * (1 + whole.usage.tolerance);
    const bool is_too_high =
        parts.joules > 0 && energy.low_j() > std::max(kMostOverParts * parts.high_j(), kMostOfOneNodeW * seconds);
    if (!is_too_low && !is_too_high) continue;
    energy.budget.add_shift(ErrorSource::kChannelsDisagree,
                            is_too_low ? parts.high_j() - energy.high_j() : parts.low_j() - energy.low_j());
    impossible.push_back(
        {WarningCode::kChannelsDisagree, whole.device.id,
         fmt::format("it reads {}, but the devices within it read {}, so {}", format_watts(energy.best_j() / seconds),
                     format_watts(parts.best_j() / seconds),
                     is_too_low ? "it does not cover them all" : "its unit is wrong or it covers far more"),
         "do not use its figure; check what the meter is connected to, or use --boundary components"});
  }
  return impossible;
}

}  // namespace truewatt
