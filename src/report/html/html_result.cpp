#include <fmt/format.h>
#include <algorithm>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/html/html_figures.hpp"
#include "report/html/html_sections.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

HtmlPage::Cell plain_sum_cell(const Json& figure, std::optional<double> like_j = {}) {
  const auto energy = energy_in(figure);
  if (!energy) return {};
  const double percent = energy->joules > 0 ? 100 * (energy->raw_j / energy->joules - 1) : 0;
  const std::string text = format_beside(*energy, like_j).plain(energy->raw_j, *energy);
  return {std::abs(percent) < 0.5 || !energy->resolved() ? text : fmt::format("{} ({:+.0f}%)", text, percent),
          energy->raw_j};
}

/// The largest first, so that a table that is cut short keeps what matters.
std::vector<const Json*> by_energy(const Json& items) {
  std::vector<std::pair<double, const Json*>> keyed;
  for (const Json& item : items) keyed.emplace_back(-json_number(item, "/energy_j").value_or(0), &item);
  std::ranges::sort(keyed);
  std::vector<const Json*> sorted;
  for (const auto& entry : keyed) sorted.push_back(entry.second);
  return sorted;
}

std::string watt_hours(double joules) {
  return joules < kJoulesPerKwh ? significant(joules / 3600, 3) + " Wh"
                                : significant(joules / kJoulesPerKwh, 3) + " kWh";
}

std::string rated(const Json& total, const std::string& key, const std::string& unit) {
  const auto value = json_number(total, key + "/value");
  return value ? fmt::format("{}{} at {:g} per kWh", significant(*value, 3), unit,
                             json_number(total, key + "/per_kwh").value_or(0))
               : "";
}

void add_headline(HtmlPage& page, const std::string& source, const Json& result, const Result* detail) {
  const Json& total = json_at(result, "/total");
  std::vector<std::string> command;
  for (const Json& word : items_at(result, "/command"))
    command.push_back(word.is_string() ? word.get<std::string>() : "");
  const std::string mean = power_cell(json_at(total, "/mean_w")).text;
  const auto energy = energy_in(total);
  page.headline(command.empty() ? source : join(command, " "), energy ? energy_cell(total).text : mean,
                energy ? fmt::format("{} in {}, with its 95% interval", watt_hours(energy->joules),
                                     time_cell(json_at(result, "/duration_s")).text)
                       : "A single reading, which gives power but no energy",
                result);
  HtmlPage::Lines lines = coverage_in(result, items_at(result, "/devices"), json_at(total, "/tolerance"));
  if (detail != nullptr) lines.front() = {"Covers", describe_coverage(*detail)};
  const double status = json_number(result, "/exit_status").value_or(0);
  const std::size_t nodes = items_at(result, "/nodes").size();
  lines.insert(lines.end(),
               {{"Plain sum", plain_sum_cell(total).text},
                {"Above idle", energy_cell(json_at(total, "/marginal")).text},
                {"Power", energy ? mean + " mean, " + power_cell(json_at(total, "/peak_w")).text + " peak" : ""},
                {"Per output token", energy_cell(json_at(result, "/per_token/gross")).text},
                {"Cost", rated(total, "/cost", "")},
                {"Emissions", rated(total, "/co2e_g", " g CO2e")},
                {"Nodes", nodes > 0 ? std::to_string(nodes) : ""},
                {"Host", nodes > 0 ? "" : json_string(result, "/host/hostname")},
                {"Exit status", status != 0 ? fmt::format("{}", status) : ""}});
  page.facts(lines);
  page.warnings(result);
}

void add_regions(HtmlPage& page, const Json& result, const Result* detail) {
  const std::vector<const Json*> regions = by_energy(items_at(result, "/regions"));
  if (regions.empty()) return;
  const auto like_j = json_number(*regions.front(), "/high_j");
  const bool nested =
      std::ranges::any_of(regions, [](auto* r) { return json_at(*r, "/self/energy_j") != json_at(*r, "/energy_j"); });
  std::vector<HtmlPage::Row> rows;
  for (const Json* region : regions) {
    const Json& r = *region;
    const double count = json_number(r, "/count").value_or(1);
    const Energy each = energy_in(r).value_or(Energy{}).scaled(1 / count);
    rows.push_back(
        {json_string(r, "/name"), energy_cell(r, like_j), count_cell(json_at(r, "/count")),
         time_cell(json_at(r, "/duration_s")), plain_sum_cell(r, like_j),
         nested ? energy_cell(json_at(r, "/self"), like_j) : "",
         count > 1 && energy_in(r) ? HtmlPage::Cell(EnergyFormat(each.high_j()).with_interval(each), each.joules) : "",
         power_cell(json_at(r, "/mean_w")), percent_cell(json_at(r, "/imbalance/energy")),
         json_at(r, "/resolved") == true ? "" : "unresolved"});
  }
  double selves_j = 0;
  for (const Json* region : regions) selves_j += json_number(*region, "/self/low_j").value_or(0);
  const bool overreach = selves_j > json_number(result, "/total/high_j").value_or(0);
  page.section("Regions", fmt::format("A region's energy includes its children{}. Click a heading to sort.",
                                      overreach ? ", and what lies outside the time or the devices of the total" : ""));
  page.table({"Region", "Energy", "Count", "Time", "Plain sum", "Self", "Per call", "Mean", "Imbalance", "Note"}, rows);
  if (detail == nullptr) return;
  page.section("Energy flame graph", "Width is energy. Click a region to widen it, and the top row to go back.");
  page.figure("flame", "flame-graph", flame_figure(*detail));
}

void add_nodes(HtmlPage& page, const Json& result, const Result* detail) {
  std::vector<const Json*> nodes = by_energy(items_at(result, "/nodes"));
  if (nodes.size() < 2) return;
  if (detail != nullptr && detail->cluster) {
    page.section("Nodes by time", "Mean power of each node.");
    page.figure("heat", "nodes-by-time", node_by_time_figure(*detail, *detail->cluster));
  }
  if (!items_at(result, "/regions").empty()) {
    page.section("Nodes by phase", "Each node's energy in a region, against the mean of all nodes there.");
    page.figure("heat", "nodes-by-phase", node_by_phase_figure(result));
  }
  const auto like_j = json_number(*nodes.front(), "/high_j");
  const auto note = [](const Json* node) -> std::string {
    return json_at(*node, "/cut_off") == true     ? "cut off"
           : json_at(*node, "/complete") == false ? "incomplete"
           : json_at(*node, "/outlier") == true   ? "outlier"
                                                  : "";
  };
  std::stable_partition(nodes.begin(), nodes.end(), [&](const Json* node) { return !note(node).empty(); });
  std::vector<HtmlPage::Row> rows;
  for (const Json* node : nodes) {
    rows.push_back({json_string(*node, "/name"), count_cell(items_at(*node, "/ranks").size()),
                    time_cell(json_at(*node, "/duration_s")), energy_cell(*node, like_j),
                    power_cell(json_at(*node, "/mean_w")), time_cell(json_at(*node, "/clock/offset_s")), note(node)});
  }
  const std::string imbalance = percent_cell(json_at(result, "/imbalance/energy")).text;
  page.section("Nodes", imbalance.empty() ? "" : "The highest is " + imbalance + " above the mean in energy.");
  page.table({"Node", "Ranks", "Time", "Energy", "Mean", "Clock offset", "Note"}, rows);
}

void add_devices(HtmlPage& page, const Json& result) {
  std::map<std::string, std::string> sensors;
  for (const Json& channel : items_at(result, "/channels")) {
    sensors[json_string(channel, "/id")] = json_string(channel, "/kind") == "counter"
                                               ? "counter"
                                               : describe_model(model_in(json_at(channel, "/sensor_model"))) + " (" +
                                                     json_string(channel, "/sensor_model/source") + ")";
  }
  const std::vector<const Json*> devices = by_energy(items_at(result, "/devices"));
  std::vector<HtmlPage::Row> rows;
  for (const Json* device : devices) {
    const Json& d = *device;
    const auto like_j = json_number(*devices.front(), "/high_j");
    rows.push_back({json_string(d, "/id"), json_string(d, "/name"), energy_cell(d, like_j), plain_sum_cell(d, like_j),
                    power_cell(json_at(d, "/mean_w")), power_cell(json_at(d, "/peak_w")),
                    json_at(d, "/in_total") == true ? sensors[json_string(d, "/channel")]
                                                    : "not in the total: it " + json_string(d, "/left_out")});
  }
  page.section("Devices");
  page.table({"Device", "Name", "Energy", "Plain sum", "Mean", "Peak", "Sensor"}, rows);
}

}  // namespace

SensorModel model_in(const Json& terms) {
  const auto term = [&](const char* key) { return std::clamp(json_number(terms, key).value_or(0), -1e6, 1e6); };
  return {term("/period_s"), term("/window_s"), term("/lag_s"), term("/delay_s"), 1, 0, term("/fall_s")};
}

void add_result(HtmlPage& page, const std::string& source, const Json& result, const Result* detail) {
  add_headline(page, source, result, detail);
  add_bill(page, result);
  if (detail == nullptr) {
    page.section("Power over time", "A result's JSON has no curve. Give truewatt report the recording or the log.");
  } else if (detail->total.energy) {
    page.section("Power over time", "Drag across the picture to zoom in.");
    page.figure("timeline", "timeline", timeline_figure(*detail));
  }
  add_regions(page, result, detail != nullptr && detail->total.energy ? detail : nullptr);
  add_nodes(page, result, detail);
  add_ranks(page, result);
  add_devices(page, result);
}

}  // namespace truewatt
