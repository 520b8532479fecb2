#include <fmt/format.h>

#include <algorithm>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "report/html/html_figures.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

std::string change_in_percent(double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); }

std::string change_with_interval(double ratio, double low, double high) {
  return fmt::format("{} ({} to {})", change_in_percent(ratio), change_in_percent(low),
                     std::isfinite(high) ? change_in_percent(high) : "no limit");
}

HtmlPage::Lines lines_of_one_side(const Json& result) {
  std::vector<std::string> command;
  for (const Json& word : items_at(result, "/command"))
    command.push_back(word.is_string() ? word.get<std::string>() : "");
  HtmlPage::Lines lines{{"Time", time_cell(json_at(result, "/duration_s")).text},
                        {"Mean power", power_cell(json_at(result, "/total/mean_w")).text},
                        {"Peak power", power_cell(json_at(result, "/total/peak_w")).text},
                        {"Above idle", energy_cell(json_at(result, "/total/marginal")).text},
                        {"Command", command.empty() ? json_string(result, "/label") : join(command, " ")}};
  std::ranges::move(conditions_in(result), std::back_inserter(lines));
  return lines;
}

void add_both_sides(HtmlPage& page, const Comparison& change, const Json& a, const Json& b) {
  const EnergyFormat format(std::max(change.of_a.high_j(), change.of_b.high_j()));
  std::vector<HtmlPage::Row> rows{{"Energy", format.with_interval(change.of_a), format.with_interval(change.of_b)}};
  const HtmlPage::Lines of_a = lines_of_one_side(a);
  const HtmlPage::Lines of_b = lines_of_one_side(b);
  for (std::size_t i = 0; i < of_a.size(); ++i) {
    if (!of_a[i].second.empty() || !of_b[i].second.empty())
      rows.push_back({of_a[i].first, of_a[i].second, of_b[i].second});
  }
  page.table({"What", "A: " + shortened(change.a, 40), "B: " + shortened(change.b, 40)}, rows);
}

void add_both_curves(HtmlPage& page, const Result& a, const Result& b) {
  if (!a.total.energy || !b.total.energy) return;
  std::array figures{overview_figure(a, "A"), overview_figure(b, "B")};
  double peak_w = 0;
  for (const Json& figure : figures) peak_w = std::max(peak_w, json_number(figure, "/peak").value_or(0));
  for (Json& figure : figures) {
    figure["peak"] = peak_w;
    figure["until"] = std::max(a.window.length(), b.window.length());
  }
  page.section("Power of A and B", "Both start on the same scales.");
  page.pair_of_figures("timeline", {"power-of-a", "power-of-b"}, std::move(figures));
}

void add_region_changes(HtmlPage& page, const Comparison& comparison) {
  if (comparison.regions.empty()) return;
  const auto per_call = [](const std::optional<Energy>& energy) {
    return energy ? HtmlPage::Cell(EnergyFormat(energy->high_j()).with_interval(*energy), energy->joules) : "";
  };
  std::vector<HtmlPage::Row> rows;
  for (const RegionChange& one : comparison.regions) {
    HtmlPage::Row row{
        one.name, per_call(one.of_a), per_call(one.of_b), "", "", "", one.of_a ? "only in A" : "only in B"};
    if (one.of_a && one.of_b) {
      row[3] = {change_with_interval(one.ratio, one.low, one.high), one.ratio};
      row[4] = {change_in_percent(one.time_ratio), one.time_ratio};
      row[5] = {change_in_percent(one.ratio / one.time_ratio), one.ratio / one.time_ratio};
      row[6] = std::string(name_of(one.verdict));
    }
    rows.push_back(std::move(row));
  }
  page.section("Regions of B against A", "Per call, with 95% intervals. The largest sure change of energy is first.");
  page.table({"Region", "A", "B", "Energy", "Time", "Power", "Verdict"}, rows);
}

}  // namespace

void add_versus(HtmlPage& page, const HtmlReport& report, const Json& result) {
  if (!report.baseline) return;
  const HtmlReport::Baseline& baseline = *report.baseline;
  const Comparison& change = baseline.comparison;
  const Json before = parse_json(baseline.json);
  page.section("B against A");
  page.verdict(fmt::format("{}: {}, with its 95% interval",
                           change.verdict == Change::kCannotTell
                               ? "It cannot be told which uses more energy"
                               : fmt::format("B uses {} energy than A", name_of(change.verdict)),
                           change_with_interval(change.ratio, change.low, change.high)));
  Json warnings = Json::array();
  for (const Warning& warning : change.warnings)
    warnings.push_back({{"code", name_of(warning.code)}, {"message", warning.message()}});
  for (const Json& warning : items_at(before, "/warnings")) {
    if (from_name<WarningCode>(json_string(warning, "/code")) != WarningCode::kSimulated)
      warnings.push_back(
          {{"code", json_string(warning, "/code")}, {"message", "A: " + json_string(warning, "/message")}});
  }
  page.warnings({{"warnings", warnings}});
  add_both_sides(page, change, before, result);
  if (baseline.detail != nullptr && report.detail != nullptr) add_both_curves(page, *baseline.detail, *report.detail);
  add_region_changes(page, change);
}

}  // namespace truewatt
