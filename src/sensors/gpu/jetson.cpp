#include <fmt/format.h>

#include <cstring>

#include "core/sensor/jetson_rails.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/common/sysfs.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

struct Rail {
  std::string label;
  std::filesystem::path first;  ///< milliwatts, or millivolts if there is a second
  std::filesystem::path milliamps;
};

std::vector<Rail> find_rails() {
  constexpr int kRailsPerChip = 3;  // further channels are shunt voltages and a sum
  std::vector<Rail> rails;
  for (const Hwmon& chip : hwmon_chips()) {
    for (int i = 1; i <= kRailsPerChip && chip.name == "ina3221"; ++i) {
      rails.push_back({text_in(chip.folder / fmt::format("in{}_label", i)), chip.folder / fmt::format("in{}_input", i),
                       chip.folder / fmt::format("curr{}_input", i)});
    }
  }
  // Thor's input has a chip of its own, with no label.
  const bool is_thor = std::ranges::count(rails, "VDD_CPU_SOC_MSS", &Rail::label) > 0;
  for (const Hwmon& chip : hwmon_chips()) {
    if (is_thor && chip.name == "ina238")
      rails.push_back({"VIN", chip.folder / "in1_input", chip.folder / "curr1_input"});
  }
  for (const auto& chip : entries_of(host_path("sys/bus/iio/devices"))) {  // JetPack 4
    for (int i = 0; i < kRailsPerChip; ++i)
      rails.push_back({text_in(chip / fmt::format("rail_name_{}", i)), chip / fmt::format("in_power{}_input", i)});
  }
  std::erase_if(rails, [](const Rail& rail) { return rail.label.empty() || rail.label == "NC"; });
  return rails;
}

FileSource::Reader microwatts_of(const Rail& rail) {
  const auto current = rail.milliamps.empty() ? nullptr : std::make_shared<PolledFile>(rail.milliamps);
  return [first = std::make_shared<PolledFile>(rail.first), current]() -> std::optional<std::int64_t> {
    const auto value = first->number();
    const auto factor = current ? current->number() : 1000;
    return value && factor ? std::optional(*value * *factor) : std::nullopt;
  };
}

}  // namespace

void discover_jetson(Discovery& discovery, const SensorOptions& /*options*/) {
  constexpr const char* kKind = "Jetson rails";
  const std::vector<Rail> rails = find_rails();
  if (rails.empty()) return discovery.unavailable.push_back({kKind, "there is no ina3221 chip"});
  std::vector<std::string> labels;
  for (const Rail& rail : rails) labels.push_back(rail.label);
  const std::vector<Device> devices = jetson_devices(labels);
  const auto source = std::make_shared<FileSource>();
  source->is_slow = true;  // each read goes over I2C
  for (std::size_t i = 0; i < rails.size(); ++i) {
    if (std::ranges::count(source->devices, devices[i].id, &Device::id) > 0) continue;
    const FileSource::Reader reader = microwatts_of(rails[i]);
    if (!reader() && !reader()) {
      discovery.unavailable.push_back({kKind, fmt::format("cannot read {}: {}", labels[i], std::strerror(errno)),
                                       "run as root, or have root start truewatt serve", true, devices[i].kind});
      continue;
    }
    source->devices.emplace_back(devices[i]).identity = local_identity(devices[i].id);
    source->devices.back().driver = "ina3221";
    source->add(Quantity::kPower, labels[i], 1e-6, reader);
  }
  if (!source->devices.empty()) discovery.sources.push_back(source);
}

}  // namespace truewatt
