#include <algorithm>
#include <array>
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "importers/readers.hpp"

namespace truewatt {
namespace {

/// Of a BMC's list of sensors. Its others in watts are supplies and parts.
bool names_whole_node(std::string name) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"pwr consumption", "total power", "system power", "sys power", "power meter",
                                       "system level", "node power", "pw consumption"});
  std::ranges::replace(name, '_', ' ');
  return std::ranges::count(kNames, lower(name)) > 0;
}

}  // namespace

/// The BMC's own time follows its reading. It is often wrong, so the shell's is preferred.
void read_ipmi(LogBuilder& builder) {
  const Device node{"node", DeviceKind::kNode, "BMC"};
  std::optional<std::pair<ColumnSpec, std::optional<double>>> reading;
  bool uses_own_time = false;
  const auto put_reading = [&] {
    if (const auto taken = std::exchange(reading, std::nullopt)) builder.put(node, taken->first, taken->second);
  };
  while (const auto line = builder.next_line()) {
    const std::vector<std::string> cells = split(*line, '|');
    if (cells.size() > 2 && contains(*line, "Watts")) {
      const std::string& value = cells.size() == 5 && contains(cells[4], "Watts") ? cells[4] : cells[1];
      builder.put(node, {.name = cells[0], .only_if_named = !names_whole_node(cells[0]), .model = bmc_guess()},
                  read_amount(value));
      continue;
    }
    const std::size_t colon = line->find(':');
    if (colon == std::string_view::npos) continue;
    const std::string name(trim(line->substr(0, colon)));
    const std::string_view value = trim(line->substr(colon + 1));
    if (const std::string key = lower(name); key == "instantaneous power reading" || key == "current power") {
      if (reading) builder.skip_cut_row();
      reading.emplace(ColumnSpec{.name = name, .model = bmc_guess()}, read_amount(value, ""));
      if (builder.options.interval_s || (builder.now() && !uses_own_time)) put_reading();
    } else if (reading && (key == "ipmi timestamp" || key == "time stamp")) {
      uses_own_time = true;
      if (builder.take_stamp(value.substr(0, value.find("Sampling")))) put_reading();
      reading.reset();
    }
  }
  if (!uses_own_time) put_reading();
}

}  // namespace truewatt
