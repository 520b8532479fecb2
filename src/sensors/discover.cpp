#include "sensors/discover.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "sensors/device_tree.hpp"
#include "sensors/kinds.hpp"
#include "sensors/simulator.hpp"
#include "sensors/subset.hpp"

namespace truewatt {
namespace {

struct SensorKind {
  std::string_view name;
  void (*discover)(Discovery&, const SensorOptions&);
  bool needs_address = false;  ///< so it is looked for only when that is given
};

// Of two views of one device, the earlier is used. Of several views of the whole node, the later holds the earlier.
constexpr auto kSensorKinds = std::to_array<SensorKind>({
    {"nvidia", discover_nvidia},
    {"amd", discover_amd},
    {"intel", discover_intel},
    {"dcgm", discover_dcgm, true},
    {"rapl", discover_rapl},
    {"jetson", discover_jetson},
    {"hwmon", discover_hwmon},
    {"battery", discover_battery},
    {"acpi", discover_acpi},
    {"cray", discover_cray},
    {"ipmi", discover_ipmi},
    {"daemon", discover_daemon},
    {"redfish", discover_redfish, true},
    {"meter", discover_meter, true},
});

void discover_real(Discovery& discovery, const SensorOptions& options) {
  for (const std::string& kind : options.kinds) {
    if (std::ranges::count(kSensorKinds, kind, &SensorKind::name) == 0)
      throw UsageError("--sensors: there is no kind " + quote(kind), "use any of " + join(sensor_kinds(), ", "));
  }
  for (const SensorKind& kind : kSensorKinds) {
    if (options.kinds.empty() || kind.needs_address || std::ranges::count(options.kinds, kind.name) > 0)
      kind.discover(discovery, options);
  }
  for (const auto& missing : discovery.unavailable) {
    if (missing.hardware_present && options.devices.empty())
      discovery.warnings.push_back({WarningCode::kNotCovered, missing.kind, missing.why, missing.remedy});
  }
  arrange_devices(discovery);
}

}  // namespace

std::vector<std::string> sensor_kinds() {
  std::vector<std::string> names;
  for (const SensorKind& kind : kSensorKinds) names.emplace_back(kind.name);
  return names;
}

Discovery look_for_sensors(const SensorOptions& options) {
  Discovery discovery{.clock = options.clock};
  if (options.simulate.empty()) {
    discover_real(discovery, options);
  } else {
    discovery.sources.push_back(std::make_shared<Simulator>(options.simulate, *options.clock));
    discovery.warnings.push_back(
        {WarningCode::kSimulated, "",
         "these figures come from a simulated device and say nothing about this machine's energy", ""});
  }
  if (!discovery.sources.empty()) keep_chosen(discovery, options);
  return discovery;
}

Discovery discover_sensors(const SensorOptions& options) {
  Discovery discovery = look_for_sensors(options);
  if (!discovery.sources.empty()) return discovery;
  std::string cause = "no power sensor can be read here";
  std::vector<std::string> others;
  for (const auto& missing : discovery.unavailable) {
    if (missing.remedy.empty()) {
      others.push_back(missing.kind);
    } else {
      cause += fmt::format("\n  {}: {}\n    {}", missing.kind, printable(missing.why), printable(missing.remedy));
    }
  }
  if (!others.empty()) cause += "\n  not found either: " + join(others, ", ");
  throw Error(cause,
              "fix one of the above, or give --redfish, --dcgm-exporter or --meter; to try truewatt without a sensor, "
              "add --simulate turing, or see truewatt demo");
}

}  // namespace truewatt
