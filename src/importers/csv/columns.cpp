#include "importers/csv/columns.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <map>
#include <vector>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Words end at marks, and where a capital follows two small letters.
std::vector<std::string> parts_of(std::string_view name) {
  const auto is_small = [&](std::size_t i) { return std::islower(static_cast<unsigned char>(name[i])) != 0; };
  std::string spaced;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 1 && std::isupper(static_cast<unsigned char>(name[i])) != 0 && is_small(i - 1) && is_small(i - 2))
      spaced += ' ';
    spaced += contains("_./-:#", name.substr(i, 1)) ? ' ' : name[i];
  }
  return words_of(spaced);
}

bool describe_nvidia_smi(Column& column, std::string_view unit) {
  static const std::map<std::string, Quantity> kReadings{{"power.draw", Quantity::kDefaultPower},
                                                         {"power.draw.instant", Quantity::kInstantPower},
                                                         {"power.draw.average", Quantity::kAveragePower},
                                                         {"temperature.gpu", Quantity::kTemperature},
                                                         {"temperature.memory", Quantity::kMemoryTemperature},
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
    column.unit = unit.empty() ? "W" : unit;
    column.from_nvidia_smi = true;
  } else if (is_any(name,
                    {"index", "uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id", "pci.bus", "serial", "gpu", "device"})) {
    column.role = Role::kIdentity;
    column.fact = contains(name, "uuid") ? "uuid" : contains(name, "bus_id") ? "pci_bus_id" : name;
  } else if (is_any(name, {"gpu_id", "gpu id", "gpu_index", "gpu index", "gpu_idx", "card"})) {
    column.role = Role::kIdentity;
    column.fact = "gpu";
  } else if (is_any(name, {"host", "hostname", "node"})) {
    column.role = Role::kIdentity;
    column.fact = "host";
  } else if (is_any(name, {"name", "gpu_name", "driver_version"})) {
    column.role = Role::kFact;
    column.fact = name == "driver_version" ? "driver" : "name";
  }
  // nvidia-smi's other power fields are limits, modes, or parts of what the fields above hold.
  return column.role != Role::kIgnored || contains(name, "power.");
}

bool describe_time(Column& column, const std::vector<std::string>& words, const std::string& unit) {
  const auto has_any = [&](std::initializer_list<std::string_view> these) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_any(word, these); });
  };
  if (has_any({"date", "datum", "fecha"})) column.role = Role::kDate;
  if (has_any({"time", "timestamp", "datetime", "t", "ts", "epoch", "elapsed", "zeit", "uhrzeit", "zeitstempel",
               "heure", "hora"}) ||
      (words.empty() && seconds_per(unit))) {
    column.role = Role::kTime;
    column.unit = seconds_per(unit) ? unit : "";
  }
  return column.role != Role::kIgnored;
}

void describe_plain(Column& column, std::string_view stated_unit) {
  std::vector<std::string> words = parts_of(column.name);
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
  const bool power = unit.empty() ? has_any({"power", "pwr", "leistung", "puissance", "potencia", "wattage"})
                                  : watts_per(unit).has_value();
  const bool energy = !power && (unit.empty() ? has_any({"energy", "energie"}) : joules_per(unit).has_value());
  if (!power && !energy) {
    describe_time(column, words, unit);
    return;
  }
  if (has_any({"limit",     "cap",      "max",       "min",   "maximum", "minimum",    "peak", "tdp",
               "factor",    "apparent", "reactive",  "state", "status",  "management", "mode", "capacity",
               "yesterday", "budget",   "threshold", "std",   "stddev",  "percent",    "pct"}))
    return;

  column.role = Role::kReading;
  column.quantity = !power                                             ? Quantity::kEnergy
                    : has_any({"instant"})                             ? Quantity::kInstantPower
                    : has_any({"average", "avg"}) && has_any({"draw"}) ? Quantity::kAveragePower
                                                                       : Quantity::kPower;
  column.unit = unit;
  column.per_interval = energy && has_any({"delta", "interval"});
  std::erase_if(words, [&](const std::string& word) {
    return is_any(word, {"power",    "pwr",        "energy",      "draw",        "usage",    "instant",  "average",
                         "avg",      "mean",       "counter",     "consumption", "consumed", "active",   "real",
                         "current",  "cumulative", "accumulated", "today",       "delta",    "interval", "in",
                         "leistung", "energie",    "puissance",   "potencia",    "wattage",  "verbrauch"}) ||
           (energy && word == "total");
  });
  for (const std::string& word : words) {
    const bool is_number = std::isdigit(static_cast<unsigned char>(word.front())) != 0;
    column.device += (column.device.empty() || is_number ? "" : "-") + word;
  }
}

}  // namespace

std::optional<double> Column::size_of(std::string_view its_unit) const {
  return is_power(quantity) ? watts_per(its_unit) : joules_per(its_unit);
}

bool describe_by_unit(Column& column, std::string_view unit) {
  if (watts_per(unit) || joules_per(unit)) describe_plain(column, unit);
  return column.carries_energy();
}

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
  if (has_any({"dram", "mem"}) || text.starts_with("ram")) return DeviceKind::kMemory;
  if (has_any({"gpu", "accel", "card"})) return DeviceKind::kGpu;
  if (has_any({"cpu", "package", "pkg", "socket", "core"})) return DeviceKind::kCpu;
  if (has_any(
          {"node", "system", "wall", "total", "psys", "server", "platform", "plug", "outlet", "bmc", "ipmi", "pdu"}))
    return DeviceKind::kNode;
  return DeviceKind::kOther;
}

}  // namespace truewatt
