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
                {"Exit status", status != 0 ? fmt::format("{}", status) : ""}});
  page.facts(lines);
  page.warnings(result);
}

void add_regions(HtmlPage& page, const Json& result, const Result* detail) {
  const HtmlPage::Grid grid = region_grid(result);
  if (grid.rows.empty()) return;
  page.section("Regions", fmt::format("A region's energy includes its children{}. Click a heading to sort.",
                                      regions_exceed_total(result)
                                          ? ". These regions overlap, or reach past the time or the devices of the "
                                            "total, so they have no shares of it"
                                          : ""));
  page.table(grid.header, grid.rows, grid.last_row);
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

void add_budgets(HtmlPage& page, const Json& result) {
  add_budget(page, "the total", json_at(result, "/total"));
  if (const std::vector<const Json*> regions = by_energy(items_at(result, "/regions")); !regions.empty())
    add_budget(page, "the costliest region, " + quote(json_string(*regions.front(), "/name")), *regions.front());
}

}  // namespace

HtmlPage::Grid device_grid(const Json& result) {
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
  return {{"Device", "Name", "Energy", "Plain sum", "Mean", "Peak", "Sensor"}, std::move(rows)};
}

SensorModel model_in(const Json& terms) {
  const auto term = [&](const char* key) { return std::clamp(json_number(terms, key).value_or(0), -1e6, 1e6); };
  return {term("/period_s"), term("/window_s"), term("/lag_s"), term("/delay_s"), 1, 0, term("/fall_s")};
}

void add_result(HtmlPage& page, const HtmlReport& report, const Json& result) {
  const Result* detail = report.detail;
  add_headline(page, report.source, result, detail);
  add_versus(page, report, result);
  add_bill(page, result);
  const std::string title = report.baseline ? "B alone: power over time" : "Power over time";
  if (detail == nullptr) {
    page.section(title, "A result's JSON has no curve. Give truewatt report the recording or the log.");
  } else if (detail->total.energy) {
    page.section(title, "Drag across the picture to zoom in.");
    page.figure("timeline", "timeline", timeline_figure(*detail));
  }
  add_regions(page, result, detail != nullptr && detail->total.energy ? detail : nullptr);
  add_nodes(page, result, detail);
  add_ranks(page, result);
  const HtmlPage::Grid devices = device_grid(result);
  page.section("Devices");
  page.table(devices.header, devices.rows);
  add_budgets(page, result);
  add_conditions(page, result);
}

}  // namespace truewatt
