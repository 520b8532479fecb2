#include <fmt/format.h>

#include <algorithm>

#include "core/base/json_text.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

HtmlPage::Cell share_of_total(const Json& figure, const std::optional<Energy>& total) {
  const auto part = energy_in(figure);
  if (!part || !total || total->joules <= 0) return {};
  const double share = std::min(part->joules / total->joules, 1.0);
  const auto [low, high] = share_range(*part, *total);
  const double widest = std::max(share - low, high - share);
  const int decimals = widest < 0.001 ? 2 : widest < 0.03 ? 1 : 0;
  HtmlPage::Cell cell(
      high < 1e-4 ? "under 0.01%"
      : part->resolved() && high < 1
          ? fmt::format("{0:.{2}f} \u00b1 {1:.{2}f}%", 100 * share, std::max(100 * widest, 0.01), decimals)
          : fmt::format("{0:.{2}f} to {1:.{2}f}%", 100 * low, 100 * high, decimals),
      share);
  cell.bar = share;
  return cell;
}

}  // namespace

bool regions_exceed_total(const Json& result) {
  double parts_j = json_number(result, "/outside_regions/energy_j").value_or(0);
  for (const Json& region : items_at(result, "/regions")) parts_j += json_number(region, "/self/energy_j").value_or(0);
  return !fits_in_total(parts_j, json_number(result, "/total/high_j").value_or(0));
}

HtmlPage::Grid region_grid(const Json& result) {
  const std::vector<const Json*> regions = by_energy(items_at(result, "/regions"));
  HtmlPage::Grid grid{
      {"Region", "Energy", "Share", "Count", "Time", "Plain sum", "Self", "Per call", "Mean", "Imbalance", "Note"}};
  if (regions.empty()) return grid;
  const auto like_j = json_number(*regions.front(), "/high_j");
  const auto total = regions_exceed_total(result) ? std::nullopt : energy_in(json_at(result, "/total"));
  const bool nested =
      std::ranges::any_of(regions, [](auto* r) { return json_at(*r, "/self/energy_j") != json_at(*r, "/energy_j"); });
  for (const Json* region : regions) {
    const Json& r = *region;
    const double count = json_number(r, "/count").value_or(1);
    const Energy each = energy_in(r).value_or(Energy{}).scaled(1 / count);
    grid.rows.push_back(
        {json_string(r, "/name"), energy_cell(r, like_j), share_of_total(r, total), count_cell(json_at(r, "/count")),
         time_cell(json_at(r, "/duration_s")), plain_sum_cell(r, like_j),
         nested ? energy_cell(json_at(r, "/self"), like_j) : "",
         count > 1 && energy_in(r) ? HtmlPage::Cell(EnergyFormat(each.high_j()).with_interval(each), each.joules) : "",
         power_cell(json_at(r, "/mean_w")), percent_cell(json_at(r, "/imbalance/energy")),
         json_at(r, "/resolved") == true ? "" : "unresolved"});
  }
  if (const Json& outside = json_at(result, "/outside_regions"); json_number(outside, "/high_j") > 0) {
    grid.last_row = {"outside regions",
                     energy_cell(outside, like_j),
                     share_of_total(outside, total),
                     "",
                     "",
                     plain_sum_cell(outside, like_j)};
    grid.last_row.resize(grid.header.size());
  }
  return grid;
}

}  // namespace truewatt
