#include "report/html/html_notebook.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/json_text.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {
namespace {

std::string notebook_table(HtmlPage::Grid grid) {
  constexpr std::size_t kMostRows = 20;
  const std::size_t left_out = grid.rows.size() - std::min(grid.rows.size(), kMostRows);
  grid.rows.resize(grid.rows.size() - left_out);
  if (!grid.last_row.empty()) grid.rows.push_back(grid.last_row);
  std::string head;
  std::vector<std::string> rows(grid.rows.size());
  for (std::size_t i = 0; i < grid.header.size(); ++i) {
    if (std::ranges::all_of(grid.rows, [&](const HtmlPage::Row& row) { return row[i].text.empty(); })) continue;
    const char* side = i == 0 ? "left" : "right";
    head += fmt::format(R"(<th style="text-align:{}">{}</th>)", side, html_text(grid.header[i]));
    for (std::size_t row = 0; row < rows.size(); ++row)
      rows[row] += fmt::format(R"(<td style="text-align:{}">{}</td>)", side, html_text(grid.rows[row][i].text));
  }
  return fmt::format("<table><thead><tr>{}</tr></thead>\n<tbody><tr>{}</tr></tbody></table>\n{}", head,
                     fmt::join(rows, "</tr>\n<tr>"),
                     left_out > 0 ? fmt::format("<p>{} more rows are in to_frame().</p>\n", left_out) : "");
}

}  // namespace

std::string render_notebook_cell(const std::string& json, const std::string& svg_url) {
  const nlohmann::json result = parse_json(json);
  if (json_string(result, "/schema") != "truewatt.result/1") return "";
  const nlohmann::json& total = json_at(result, "/total");
  const std::string mean = power_cell(json_at(total, "/mean_w")).text;
  // These classes keep MathJax from taking a $ in a name for the start of a formula.
  std::string out = R"(<div class="tex2jax_ignore mathjax_ignore"><p>)";
  out += energy_in(total) ? fmt::format("<strong>{}</strong> in {}, {} on average, with its 95% interval.",
                                        energy_cell(total).text, time_cell(json_at(result, "/duration_s")).text, mean)
                          : fmt::format("<strong>{}</strong>, from a single reading.", mean);
  out += stamps_in(result);
  for (const auto& [label, text] : coverage_in(result, items_at(result, "/devices"), json_at(total, "/tolerance")))
    out += fmt::format("<br>{}: {}", label, html_text(text));
  out += "</p>\n";
  if (!svg_url.empty())
    out += fmt::format("<img alt=\"Power over time\" style=\"max-width:100%\" src=\"{}\">\n", svg_url);
  HtmlPage::Grid regions = region_grid(result);
  out += notebook_table(regions.rows.empty() ? device_grid(result) : std::move(regions));
  const std::string warnings = warning_items(result);
  return out + (warnings.empty() ? "" : "<ul>" + warnings + "</ul>\n") + "</div>\n";
}

}  // namespace truewatt
