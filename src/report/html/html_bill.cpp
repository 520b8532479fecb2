#include <fmt/format.h>

#include "core/base/json_text.hpp"
#include "core/base/units.hpp"
#include "report/html/html_sections.hpp"
#include "report/text/bill_text.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

HtmlPage::Cell amount_cell(const Json& figure, const std::string& path, double factor = 1) {
  const auto value = json_number(figure, path);
  return value ? HtmlPage::Cell(significant(*value * factor, 3), *value) : "";
}

void add_tenants(HtmlPage& page, const Json& result) {
  const auto total_j = json_number(result, "/total/energy_j");
  std::vector<HtmlPage::Row> rows;
  const auto add = [&](const std::string& label, const Json& one) {
    rows.push_back({label, count_cell(json_at(one, "/requests")), count_cell(json_at(one, "/input_tokens")),
                    count_cell(json_at(one, "/output_tokens")), energy_cell(one, total_j),
                    total_j > 0 ? percent_cell(json_number(one, "/energy_j").value_or(0) / total_j.value_or(1)) : "",
                    amount_cell(one, "/energy_j", 1 / kJoulesPerKwh), amount_cell(one, "/cost/value"),
                    amount_cell(one, "/co2e_g/value"), json_at(one, "/resolved") == true ? "" : "unresolved"});
  };
  for (const Json& tenant : items_at(result, "/tenants")) add(tenant_label(json_string(tenant, "/name")), tenant);
  add("(outside requests)", json_at(result, "/outside_requests"));
  page.section("Tenants", fmt::format("From {} to {}. The shares are a model's estimate; their sum is measured.",
                                      json_string(result, "/period/from"), json_string(result, "/period/to")));
  page.table({"Tenant", "Requests", "Tokens in", "Tokens out", "Energy", "Share", "kWh", "Cost", "g CO2e", "Note"},
             rows);
}

void add_prices(HtmlPage& page, const Json& result) {
  std::vector<HtmlPage::Row> rows;
  for (const Json& model : items_at(result, "/prices/models")) {
    HtmlPage::Row& row = rows.emplace_back(HtmlPage::Row{json_string(model, "/model")});
    for (const char* key : {"/input_token", "/cached_token", "/output_token", "/pass"})
      row.push_back(energy_cell(json_at(model, key)));
  }
  if (rows.empty()) return;
  const auto idle = [&](const char* key) {
    return power_cell(json_at(result, std::string("/prices/idle/") + key)).text;
  };
  page.section(
      "Prices",
      fmt::format(
          "A request pays for its own tokens. It shares each pass over the model, and {} of idle power ({} to {}), "
          "with the others in that pass.",
          idle("power_w"), idle("low_w"), idle("high_w")));
  page.table({"Model", "Input token", "Cached token", "Output token", "Pass"}, rows);
}

void add_lengths(HtmlPage& page, const Json& result, const std::string& side) {
  Json points = Json::array();
  for (const Json& one : items_at(result, "/by_" + side + "_length")) {
    points.push_back({{"x", json_at(one, "/mean_tokens")},
                      {"energy_j", json_at(one, "/energy_j")},
                      {"low_j", json_at(one, "/p10_j")},
                      {"high_j", json_at(one, "/p90_j")},
                      {"label", fmt::format("{} requests from {} tokens on", count_cell(json_at(one, "/requests")).text,
                                            count_cell(json_at(one, "/least_tokens")).text)}});
  }
  if (points.empty()) return;
  page.section("Energy against " + side + " length",
               "The mean per request. Bars reach from the 10th percentile to the 90th.");
  page.figure("curve", "energy-against-" + side + "-length",
              {{"points", points}, {"across", side + " tokens"}, {"logarithmic", true}});
}

}  // namespace

void add_bill(HtmlPage& page, const Json& result) {
  if (!json_at(result, "/outside_requests").is_object()) return;
  add_tenants(page, result);
  add_prices(page, result);
  add_lengths(page, result, "input");
  add_lengths(page, result, "output");
}

}  // namespace truewatt
