#include "logs/columns.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <map>
#include <vector>

#include "core/text.hpp"
#include "core/units.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::vector<std::string> words_of(std::string_view name) {
  std::string spaced(name);
  std::ranges::replace_if(
      spaced, [](char c) { return c == '_' || c == '.' || c == '/' || c == '-'; }, ' ');
  std::vector<std::string> words = split(spaced, ' ');
  std::erase(words, "");
  return words;
}

std::optional<double> unit_for(Quantity quantity, std::string_view unit) {
  if (is_status(quantity)) return 1;
  return is_power(quantity) ? watts_per(unit) : joules_per(unit);
}

bool describe_nvidia_smi(Column& column, std::string_view unit) {
  static const std::map<std::string, Quantity> kReadings{{"power.draw", Quantity::kDefaultPower},
                                                         {"power.draw.instant", Quantity::kInstantPower},
                                                         {"power.draw.average", Quantity::kAveragePower},
                                                         {"temperature.gpu", Quantity::kTemperature},
                                                         {"clocks.current.sm", Quantity::kCoreClock},
                                                         {"clocks.sm", Quantity::kCoreClock},
                                                         {"clocks.current.memory", Quantity::kMemoryClock},
                                                         {"clocks.mem", Quantity::kMemoryClock},
                                                         {"utilization.gpu", Quantity::kUtilization},
                                                         {"memory.used", Quantity::kMemoryUsed},
                                                         {"pstate", Quantity::kPerformanceState},
                                                         {"clocks_event_reasons.active", Quantity::kClockEvents},
                                                         {"clocks_throttle_reasons.active", Quantity::kClockEvents},
                                                         {"enforced.power.limit", Quantity::kPowerLimit}};
  const std::string name = lower(column.name);
  if (const auto reading = kReadings.find(name); reading != kReadings.end()) {
    column.role = Role::kReading;
    column.quantity = reading->second;
    column.unit = unit_for(column.quantity, unit.empty() ? "W" : unit);
    column.from_nvidia_smi = true;
  } else if (is_any(name,
                    {"index", "uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id", "pci.bus", "serial", "gpu", "device"})) {
    column.role = Role::kIdentity;
    column.fact = contains(name, "uuid") ? "uuid" : contains(name, "bus_id") ? "pci_bus_id" : name;
  } else if (is_any(name, {"name", "gpu_name", "driver_version"})) {
    column.role = Role::kFact;
    column.fact = name == "driver_version" ? "driver" : "name";
  }
  // nvidia-smi's other power fields are limits, modes, or parts of what the fields above hold.
  return column.role != Role::kIgnored || contains(name, "power.");
}

void describe_plain(Column& column, std::string_view stated_unit) {
  std::vector<std::string> words = words_of(column.name);
  std::string unit(stated_unit);
  if (unit.empty() && !words.empty() &&
      (watts_per(words.back()) || joules_per(words.back()) || seconds_per(words.back()))) {
    unit = words.back();
    words.pop_back();
  }
  for (std::string& word : words) word = lower(word);
  const auto has_any = [&](std::initializer_list<std::string_view> these) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_any(word, these); });
  };
  if (has_any({"time", "timestamp", "datetime", "t", "ts", "epoch", "elapsed"}) ||
      (words.empty() && seconds_per(unit))) {
    column.role = Role::kTime;
    column.unit = seconds_per(unit);
    return;
  }
  if (has_any({"date"})) column.role = Role::kDate;
  if (has_any({"limit", "cap", "max", "min", "peak", "tdp", "factor"})) return;
  const bool power = unit.empty() ? has_any({"power"}) : watts_per(unit).has_value();
  if (!power && !(unit.empty() ? has_any({"energy"}) : joules_per(unit).has_value())) return;

  column.role = Role::kReading;
  column.quantity = !power                                             ? Quantity::kEnergy
                    : has_any({"instant"})                             ? Quantity::kInstantPower
                    : has_any({"average", "avg"}) && has_any({"draw"}) ? Quantity::kAveragePower
                                                                       : Quantity::kPower;
  column.unit = unit_for(column.quantity, unit);
  std::erase_if(words, [](const std::string& word) {
    return is_any(word, {"power", "energy", "draw", "usage", "instant", "average", "avg", "counter", "consumption"});
  });
  for (const std::string& word : words) {
    const bool is_number = std::isdigit(static_cast<unsigned char>(word.front())) != 0;
    column.device += (column.device.empty() || is_number ? "" : "-") + word;
  }
}

}  // namespace

Column describe_column(std::string_view header) {
  Column column{.header = std::string(header)};
  if (header.starts_with('#')) header = trim(header.substr(1));
  std::string_view unit;
  if (const std::size_t open = header.find_last_of("[(");
      open != std::string_view::npos && header.find_last_of("])") == header.size() - 1) {
    unit = trim(header.substr(open + 1, header.size() - open - 2));
    header = trim(header.substr(0, open));
  }
  column.name = header;
  if (!describe_nvidia_smi(column, unit)) describe_plain(column, unit);
  return column;
}

DeviceKind kind_of_device(std::string_view name) {
  const std::string text = lower(name);
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
  };
  if (has_any({"dram", "mem"})) return DeviceKind::kMemory;
  if (has_any({"gpu", "accel", "card"})) return DeviceKind::kGpu;
  if (has_any({"cpu", "package", "pkg", "socket", "core"})) return DeviceKind::kCpu;
  if (has_any({"node", "system", "wall", "total", "psys", "server"})) return DeviceKind::kNode;
  return DeviceKind::kOther;
}

}  // namespace truewatt
