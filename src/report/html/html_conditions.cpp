#include <fmt/format.h>

#include <algorithm>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

/// The mean, with the range if it moved.
HtmlPage::Cell status_cell(const Json& device, Quantity quantity, std::string_view unit) {
  const Json& status = json_at(device, fmt::format("/status/{}", name_of(quantity)));
  const auto mean = json_number(status, "/mean");
  if (!mean) return {};
  const double least = std::round(json_number(status, "/min").value_or(*mean));
  const double most = std::round(json_number(status, "/max").value_or(*mean));
  return {fmt::format("{:.0f}{}{}", *mean, unit, least < most ? fmt::format(" ({:.0f} to {:.0f})", least, most) : ""),
          *mean};
}

HtmlPage::Cell power_limit_cell(const Json& device) {
  HtmlPage::Cell cell = status_cell(device, Quantity::kPowerLimit, " W");
  const auto usual_w = parse_number(json_string(device, "/facts/default_limit_w"));
  if (usual_w && cell.order && std::abs(*usual_w - *cell.order) >= 1)
    cell.text += fmt::format("; default {:.0f} W", *usual_w);
  return cell;
}

HtmlPage::Cell throttling_cell(const Json& device) {
  const auto bits =
      static_cast<std::uint64_t>(std::clamp(json_number(device, "/status/clock_event_reasons").value_or(0), 0.0, 1e18));
  const std::string causes = join(clock_event_names(bits & (kPowerCapEvents | kThermalEvents)), ", ");
  const auto share = json_number(device, "/throttled_share");
  if (!share) return causes;
  return causes.empty() ? "none" : fmt::format("{:.3g}% of the time: {}", 100 * *share, causes);
}

const std::vector<std::string> kConditionHeadings{"Model",        "Driver",      "Power limit", "Core clock",
                                                  "Memory clock", "Temperature", "Busy",        "Throttling"};

HtmlPage::Row condition_cells(const Json& device) {
  return {json_string(device, "/name"),
          json_string(device, "/facts/driver"),
          power_limit_cell(device),
          status_cell(device, Quantity::kCoreClock, " MHz"),
          status_cell(device, Quantity::kMemoryClock, " MHz"),
          status_cell(device, Quantity::kTemperature, " \u00b0C"),
          status_cell(device, Quantity::kUtilization, "%"),
          throttling_cell(device)};
}

HtmlPage::Lines host_lines(const Json& result) {
  const auto told = [&](std::initializer_list<std::pair<const char*, const char*>> patterns) {
    std::vector<std::string> parts;
    for (const auto& [key, pattern] : patterns) {
      if (const std::string fact = json_string(result, std::string("/host/") + key); !fact.empty())
        parts.push_back(fmt::format(fmt::runtime(pattern), fact));
    }
    return join(parts, ", ");
  };
  const double started = json_number(result, "/started_unix_s").value_or(0);
  return {{"Started", started > 0 && started < 1e11 ? date_and_time(started, {}) + " UTC" : ""},
          {items_at(result, "/nodes").size() > 1 ? "First host" : "Host",
           told({{"hostname", "{}"}, {"kernel", "Linux {}"}, {"machine", "{}"}})},
          {"Processor", told({{"cpu", "{}"}, {"cpus", "{} CPUs"}})},
          {"Launched by", told({{"launcher", "{}"}, {"job", "job {}"}, {"ranks", "{} ranks"}})},
          {"Recorded by", told({{"truewatt", "truewatt {}"}})}};
}

}  // namespace

HtmlPage::Lines conditions_in(const Json& result) {
  std::vector<std::vector<std::string>> values(kConditionHeadings.size());
  for (const Json& device : items_at(result, "/devices")) {
    if (json_at(device, "/in_total") != true) continue;
    const HtmlPage::Row cells = condition_cells(device);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (!cells[i].text.empty() && std::ranges::count(values[i], cells[i].text) == 0)
        values[i].push_back(cells[i].text);
    }
  }
  HtmlPage::Lines lines = host_lines(result);
  for (std::size_t i = 0; i < values.size(); ++i)
    lines.emplace_back(kConditionHeadings[i], describe_some(values[i], 4));
  return lines;
}

void add_conditions(HtmlPage& page, const Json& result) {
  const Json& devices = items_at(result, "/devices");
  std::vector<HtmlPage::Row> cells;
  for (const Json& device : devices) {
    HtmlPage::Row row = condition_cells(device);
    row.emplace_back(json_string(device, "/id"));
    if (std::any_of(row.begin(), row.end() - 1, [](const auto& cell) { return !cell.text.empty(); }))
      cells.push_back(std::move(row));
  }
  // What all devices share is told once, and the table holds only what differs.
  HtmlPage::Lines lines = host_lines(result);
  HtmlPage::Grid grid{{"Device"}};
  for (const HtmlPage::Row& row : cells) grid.rows.push_back({row.back()});
  for (std::size_t i = 0; i < kConditionHeadings.size() && !cells.empty(); ++i) {
    const std::string& first = cells.front()[i].text;
    if (cells.size() == devices.size() &&
        std::ranges::all_of(cells, [&](const auto& row) { return row[i].text == first; })) {
      lines.emplace_back(kConditionHeadings[i], first);
      continue;
    }
    grid.header.push_back(kConditionHeadings[i]);
    for (std::size_t row = 0; row < cells.size(); ++row) grid.rows[row].push_back(cells[row][i]);
  }
  const bool is_silent =
      cells.empty() && std::ranges::all_of(lines, [](const auto& line) { return line.second.empty(); });
  page.section("Conditions", is_silent
                                 ? "The file tells nothing of the host, the driver, limits, clocks or temperature."
                                 : "As far as they were recorded. A mean is followed by its range.");
  page.facts(lines);
  if (grid.header.size() > 1) page.table(grid.header, grid.rows);
}

}  // namespace truewatt
