#include "importers/layout/columns.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/sensor/jetson_rails.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool is_any(std::string_view word, std::string_view words) { return contains(words, " " + std::string(word) + " "); }

bool is_number(const std::string& word) { return word.find_first_not_of("0123456789") == std::string::npos; }

/// Words end at marks, and at the capital that starts the next in "powerWatts" and "RAMWatt".
std::vector<std::string> parts_of(std::string_view name) {
  const auto is_small = [&](std::size_t i) {
    return i < name.size() && std::islower(static_cast<unsigned char>(name[i])) != 0;
  };
  const auto is_capital = [&](std::size_t i) { return std::isupper(static_cast<unsigned char>(name[i])) != 0; };
  std::string spaced;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 1 && is_capital(i) &&
        ((is_small(i - 1) && is_small(i - 2)) ||
         (!is_small(i - 1) && !is_small(i - 2) && is_small(i + 1) && is_small(i + 2))))
      spaced += ' ';
    spaced += contains("_./-:#,()[]{}=@\"", name.substr(i, 1)) ? ' ' : name[i];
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
                                                         {"power.limit", Quantity::kPowerLimit},
                                                         {"enforced.power.limit", Quantity::kPowerLimit}};
  const std::string name = lower(column.name);
  if (const auto reading = kReadings.find(name); reading != kReadings.end()) {
    column.role = Role::kReading;
    column.quantity = reading->second;
    column.unit = unit.empty() ? "W" : unit;
    column.from_nvidia_smi = true;
  } else if (is_any(name, " index uuid gpu_uuid pci.bus_id gpu_bus_id pci.bus serial gpu device ")) {
    column.role = Role::kIdentity;
    column.fact = contains(name, "uuid") ? "uuid" : contains(name, "bus_id") ? "pci_bus_id" : name;
  } else if (is_any(join(column.words, "_"), " gpu_id gpu_index gpu_idx card ")) {
    column.role = Role::kIdentity;
    column.fact = "gpu";
  } else if (is_any(join(column.words, "_"), " host hostname node host_name node_name nodename host_id node_id ")) {
    column.role = Role::kIdentity;
    column.fact = "host";
  } else if (is_any(name, " name gpu_name driver_version power.max_limit ")) {
    column.role = Role::kFact;
    column.fact = name == "driver_version" ? "driver" : name == "power.max_limit" ? "max_limit_w" : "name";
  }
  // "GPU [W]" is no index.
  if (column.role == Role::kIdentity && !unit.empty()) column.role = Role::kIgnored;
  return column.role != Role::kIgnored;
}

void describe_time(Column& column, const std::string& unit) {
  if (column.has_word(" date datum fecha ")) column.role = Role::kDate;
  if (column.has_word(" time timestamp datetime t ts epoch elapsed runtime zeit uhrzeit zeitstempel heure hora ") ||
      (column.words.size() == 1 && seconds_per(column.words.front())) || (column.words.empty() && seconds_per(unit)))
    column.role = Role::kTime;
  column.unit = seconds_per(unit) ? unit : "";
}

/// It is the last word, but for numbers and such words as "avg". A letter alone counts only at the very end.
std::string take_unit(std::vector<std::string>& words) {
  for (std::size_t i = words.size(); i-- > 0;) {
    const bool is_last = i + 1 == words.size();
    const bool is_of_energy = watts_per(words[i]) || joules_per(words[i]);
    if ((is_last && (is_of_energy || seconds_per(words[i]))) ||
        (is_of_energy && (words[i].size() > 1 || (i > 0 && is_any(lower(words[i - 1]), " power pwr draw energy "))))) {
      std::string unit = words[i];
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(i));
      return unit;
    }
  }
  return "";
}

constexpr std::string_view kPowerWords = " power pwr draw wattage leistung puissance potencia ";
constexpr std::string_view kEnergyWords = " energy energie ";
constexpr std::string_view kLimitWords = " limit cap tdp budget threshold capacity rating rated target setpoint ";
constexpr std::string_view kStatisticWords =
    " max min maximum minimum peak std stddev stdev variance median p50 p95 p99 ";
constexpr std::string_view kOtherWords =
    " factor apparent reactive state status management mode model profile yesterday percent pct per efficiency cost "
    "price source ratio reduction saved savings ";
constexpr std::string_view kFillerWords =
    " usage instant average avg mean counter consumption consumed active real current cumulative accumulated today "
    "delta interval in verbrauch absolute reading value used so far ";

void describe_plain(Column& column, std::string_view stated_unit, bool insists) {
  // Charts of several runs have "run - metric".
  const std::size_t dash = column.name.rfind(" - ");
  const bool has_run = dash != std::string::npos && column.name.find('/', dash) != std::string::npos;
  std::vector<std::string> words = parts_of(column.name.substr(has_run ? dash : 0));
  const std::string unit = !stated_unit.empty() ? (take_unit(words), std::string(stated_unit)) : take_unit(words);
  for (std::string& word : words) word = lower(word);
  const auto stem_is = [](const std::string& word, std::string_view these) {
    return is_any(word.substr(0, word.find_last_not_of("0123456789") + 1), these) || is_any(word, these);
  };
  const auto has = [&](std::string_view these) {
    return std::ranges::any_of(words, [&](const std::string& word) { return stem_is(word, these); });
  };
  const bool energy = unit.empty() ? has(kEnergyWords) && !has(kPowerWords) : joules_per(unit).has_value();
  const bool power = unit.empty() ? has(kPowerWords) : watts_per(unit).has_value();
  if (!power && !energy) {
    describe_time(column, unit);
    const bool has_other_unit = is_any(lower(unit), " % v mv a ma va var hz mhz mb mib gb gib ") || seconds_per(unit);
    if (column.role == Role::kIgnored && !has_other_unit && !has(kOtherWords) && !has(kLimitWords) &&
        (has(kPowerWords) || has(kEnergyWords) || has(" consumption verbrauch ")))
      column.unused = ColumnUse::kUnclear;
    return;
  }
  column.quantity = !power                                  ? Quantity::kEnergy
                    : has(" instant ")                      ? Quantity::kInstantPower
                    : has(" average avg ") && has(" draw ") ? Quantity::kAveragePower
                                                            : Quantity::kPower;
  column.unit = unit;
  column.per_interval = energy && has(" delta interval ");
  column.host = has_run ? column.name.substr(0, dash) : "";
  column.is_statistic = has(kStatisticWords) && !has(kLimitWords);
  const bool is_no_reading = !insists && (has(kLimitWords) || has(kStatisticWords) || has(kOtherWords));
  column.role = is_no_reading ? Role::kIgnored : Role::kReading;
  column.unused = !is_no_reading ? ColumnUse::kRepeats : has(kOtherWords) ? ColumnUse::kNoPower : ColumnUse::kLimit;
  if (is_no_reading && has(" limit cap tdp ") && !has(kStatisticWords) && !has(" default ") && watts_per(unit) == 1.0)
    std::tie(column.role, column.quantity) = std::pair(Role::kReading, Quantity::kPowerLimit);

  std::vector<std::string> of_device;
  for (const std::string& word : words) {
    const bool is_measure = stem_is(word, kPowerWords) || stem_is(word, kEnergyWords);
    const bool ends_input_rail = word == "in" && is_input_rail(join(of_device, "_") + "_in");
    if (is_measure && std::isdigit(static_cast<unsigned char>(word.back())) != 0)
      of_device.push_back(word.substr(word.find_first_of("0123456789")));
    if (ends_input_rail ||
        !(is_measure || is_any(word, kFillerWords) ||
          (!insists && (is_any(word, kStatisticWords) || is_any(word, kLimitWords))) || (energy && word == "total")))
      of_device.push_back(word);
  }
  column.device = id_from(of_device);
}

}  // namespace

std::optional<double> Column::size_of(std::string_view its_unit) const {
  return is_power(quantity) ? watts_per(its_unit) : joules_per(its_unit);
}

bool Column::has_word(std::string_view these) const {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_any(word, these); });
}

std::string id_from(const std::vector<std::string>& words) {
  std::string id = !words.empty() && is_number(words.front()) ? "device" : "";
  for (const std::string& word : words) {
    if (is_number(word) && (id.ends_with("gpus") || id.ends_with("cpus"))) id.pop_back();
    const bool is_joined = id.empty() || (is_number(word) && std::isdigit(static_cast<unsigned char>(id.back())) == 0);
    id += (is_joined ? "" : "-") + word;
  }
  return id;
}

bool describe_by_unit(Column& column, std::string_view unit, bool insists) {
  if (watts_per(unit) || joules_per(unit)) describe_plain(column, unit, insists);
  return column.carries_energy();
}

Column describe_column(std::string_view header) {
  Column column{.header = std::string(header)};
  if (header.starts_with('#')) header = trim(header.substr(1));
  // pandas numbers a header that comes again, and JSON's lists are numbered in the same way.
  const std::size_t end = header.find_last_of("])");
  const std::string_view tail = end == std::string_view::npos ? "" : header.substr(end + 1);
  const bool is_numbered = tail.size() > 1 && tail.starts_with('.') && is_number(std::string(tail.substr(1)));
  if (is_numbered) header.remove_suffix(tail.size());
  std::string_view unit;
  if (const std::size_t open = header.find_last_of("[("); open != std::string_view::npos && end == header.size() - 1 &&
                                                          header.find_first_not_of("0123456789", open + 1) != end) {
    unit = trim(header.substr(open + 1, header.size() - open - 2));
    header = trim(header.substr(0, open));
  }
  column.name = std::string(header) + std::string(is_numbered ? tail : "");
  for (const std::string& word : parts_of(column.name)) column.words.push_back(lower(word));
  if (!describe_nvidia_smi(column, unit)) describe_plain(column, unit, false);
  return column;
}

}  // namespace truewatt
