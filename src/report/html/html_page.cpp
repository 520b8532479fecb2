#include "report/html/html_page.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <span>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "page_files.hpp"

namespace truewatt {

std::string html_text(std::string_view text) {
  constexpr std::size_t kLongest = 600;
  std::string out;
  for (const char c : shortened(text, kLongest))
    out += contains("&<>\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return out;
}

std::string stamps_in(const nlohmann::json& result) {
  std::string marks;
  for (const auto& [path, when, stamp] :
       {std::tuple{"/simulated", true, "simulated"}, {"/scaled", true, "scaled"}, {"/complete", false, "incomplete"}}) {
    if (json_at(result, path) == when) marks += fmt::format(" <mark>{}</mark>", stamp);
  }
  return marks;
}

void HtmlPage::headline(const std::string& subject, const std::string& figure, const std::string& meaning,
                        const Json& result) {
  title_ = shortened(subject, 120);
  body_ +=
      fmt::format("<header><h1>{}</h1>\n<p class=headline><strong>{}</strong>", html_text(title_), html_text(figure));
  body_ += fmt::format("{}</p>\n<p class=note>{}</p></header>\n", stamps_in(result), html_text(meaning));
  std::string items;
  for (const std::string& finding : findings_) items += "<li>" + html_text(finding) + "\n";
  if (!items.empty()) body_ += "<ul class=findings aria-label=Findings>\n" + items + "</ul>\n";
}

void HtmlPage::facts(const Lines& lines) {
  body_ += "<dl>\n";
  for (const auto& [label, text] : lines) {
    if (!text.empty()) body_ += fmt::format("<dt>{}<dd>{}\n", html_text(label), html_text(text));
  }
  body_ += "</dl>\n";
}

std::string warning_items(const nlohmann::json& result) {
  constexpr int kMostOfOneCode = 4;
  std::map<std::string, int> counts;
  for (const nlohmann::json& warning : items_at(result, "/warnings")) ++counts[json_string(warning, "/code")];
  std::string list;
  for (const nlohmann::json& warning : items_at(result, "/warnings")) {
    int& count = counts[json_string(warning, "/code")];
    if (count > 0) list += "<li>" + html_text(json_string(warning, "/message"));
    if (count > kMostOfOneCode)
      list += fmt::format(" (and {} more of this kind; --json has them all)", std::exchange(count, 0) - 1);
  }
  return list;
}

void HtmlPage::warnings(const Json& result) {
  const std::string list = warning_items(result);
  if (!list.empty()) body_ += "<ul class=warnings aria-label=Warnings>\n" + list + "</ul>\n";
}

void HtmlPage::section(const std::string& title, const std::string& note) {
  body_ += "<h2>" + html_text(title) + "</h2>\n" + (note.empty() ? "" : "<p class=note>" + html_text(note) + "</p>\n");
}

void HtmlPage::table(const std::vector<std::string>& header, const std::vector<Row>& rows, const Row& last_row) {
  constexpr std::size_t kMostRows = 500;
  const auto shown = std::span(rows).first(std::min(rows.size(), kMostRows));
  std::vector<std::size_t> used;
  body_ += "<div class=table><table><thead><tr>";
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (std::ranges::all_of(shown, [&](const Row& row) { return row[i].text.empty(); })) continue;
    const bool has_numbers = std::ranges::any_of(shown, [&](const Row& row) { return row[i].order.has_value(); });
    body_ += fmt::format("<th{}><button>{}</button>", has_numbers ? " class=number" : "", html_text(header[i]));
    used.push_back(i);
  }
  body_ += "<tbody>\n";
  const auto add = [&](const Row& row) {
    body_ += "<tr>";
    for (const std::size_t i : used) {
      const Cell& cell = row[i];
      body_ += fmt::format(
          "<td{}{}>{}", cell.order ? fmt::format(" data-order={:.7g}", *cell.order) : "",
          cell.bar ? fmt::format(" class=bar style=--bar:{:.1f}%", 100 * std::clamp(*cell.bar, 0.0, 1.0)) : "",
          html_text(shortened(cell.text, 200)));
    }
    body_ += "\n";
  };
  std::ranges::for_each(shown, add);
  if (!last_row.empty()) body_ += "<tfoot>", add(last_row);
  body_ += "</table></div>\n";
  if (rows.size() > shown.size())
    body_ +=
        fmt::format("<p class=note>{} more rows are left out; --json has them all.</p>\n", rows.size() - shown.size());
}

void HtmlPage::figure(const std::string& kind, const std::string& title, Json data) {
  data["kind"] = kind;
  data["title"] = title;
  body_ += "<figure></figure>\n";
  figures_.push_back(std::move(data));
}

void HtmlPage::pair_of_figures(const std::string& kind, const std::array<std::string, 2>& titles,
                               std::array<Json, 2> data) {
  body_ += "<div class=pair>\n";
  for (std::size_t i = 0; i < data.size(); ++i) figure(kind, titles.at(i), std::move(data.at(i)));
  body_ += "</div>\n";
}

void HtmlPage::verdict(const std::string& sentence) { body_ += "<p class=verdict>" + html_text(sentence) + "</p>\n"; }

std::string HtmlPage::finish() const {
  // Within a script, only "<" can mean anything to HTML.
  std::string data;
  for (const char c : figures_.dump(-1, ' ', true, Json::error_handler_t::replace))
    c == '<' ? data += "\\u003c" : data += c;
  return fmt::format(R"(<!DOCTYPE html>
<html lang=en><meta charset=utf-8>
<meta name=viewport content="width=device-width,initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel=icon href="data:,">
<title>truewatt: {}</title>
<style>{}</style>
<main>
{}<footer>Made by truewatt {}.<noscript> The pictures need JavaScript.</noscript></footer>
</main>
<script type=application/json id=figures>{}</script>
<script>{}</script>
</html>
)",
                     html_text(title_), kPageStyle, body_, TRUEWATT_VERSION, data, kPageScript);
}

std::optional<Energy> energy_in(const nlohmann::json& figure) {
  const auto joules = json_number(figure, "/energy_j");
  if (!joules) return std::nullopt;
  const Reach reach{*joules - json_number(figure, "/low_j").value_or(*joules),
                    json_number(figure, "/high_j").value_or(*joules) - *joules};
  return Energy::within(*joules, reach, json_number(figure, "/raw_j").value_or(0));
}

EnergyFormat format_beside(const Energy& energy, std::optional<double> like_j) {
  return EnergyFormat(like_j && energy.high_j() > *like_j / 1e5 ? *like_j : energy.high_j());
}

HtmlPage::Cell energy_cell(const nlohmann::json& figure, std::optional<double> like_j) {
  const auto energy = energy_in(figure);
  if (!energy) return {};
  return {format_beside(*energy, like_j).with_interval(*energy, true), energy->joules};
}

HtmlPage::Cell plain_sum_cell(const nlohmann::json& figure, std::optional<double> like_j) {
  const auto energy = energy_in(figure);
  if (!energy) return {};
  const double percent = energy->joules > 0 ? 100 * (energy->raw_j / energy->joules - 1) : 0;
  const std::string text = format_beside(*energy, like_j).plain(energy->raw_j, *energy);
  return {std::abs(percent) < 0.5 || !energy->resolved() ? text : fmt::format("{} ({:+.0f}%)", text, percent),
          energy->raw_j};
}

std::vector<const nlohmann::json*> by_energy(const nlohmann::json& items) {
  std::vector<std::pair<double, const nlohmann::json*>> keyed;
  for (const nlohmann::json& item : items) keyed.emplace_back(-json_number(item, "/energy_j").value_or(0), &item);
  std::ranges::sort(keyed);
  std::vector<const nlohmann::json*> sorted;
  for (const auto& entry : keyed) sorted.push_back(entry.second);
  return sorted;
}

HtmlPage::Cell time_cell(const nlohmann::json& seconds) {
  return seconds.is_number() ? HtmlPage::Cell(format_duration(seconds), seconds.get<double>()) : "";
}
HtmlPage::Cell power_cell(const nlohmann::json& watts) {
  return watts.is_number() ? HtmlPage::Cell(format_watts(watts), watts.get<double>()) : "";
}
HtmlPage::Cell percent_cell(const nlohmann::json& share) {
  return share.is_number() ? HtmlPage::Cell(fmt::format("{:.1f}%", 100 * share.get<double>()), share.get<double>())
                           : "";
}
HtmlPage::Cell count_cell(const nlohmann::json& count) {
  return count.is_number() ? HtmlPage::Cell(fmt::format("{:.0f}", count.get<double>()), count.get<double>()) : "";
}

const nlohmann::json& items_at(const nlohmann::json& whole, const std::string& path) {
  static const nlohmann::json kNone = nlohmann::json::array();
  const nlohmann::json& found = json_at(whole, path);
  return found.is_array() ? found : kNone;
}

HtmlPage::Lines coverage_in(const nlohmann::json& result, const nlohmann::json& devices,
                            const nlohmann::json& tolerance) {
  std::vector<std::string> counted;
  for (const nlohmann::json& device : devices) {
    if (json_at(device, "/in_total") == true) counted.push_back(json_string(device, "/id"));
  }
  const auto factor = json_number(result, "/scaling/factor");
  return {{"Boundary",
           json_string(result, "/boundary") +
               (factor ? fmt::format(", scaled by {:g} (the interval leaves out the error of that) from ", *factor)
                       : ", measured on ") +
               describe_some(counted)},
          {"Calibration", tolerance.is_number()
                              ? fmt::format("adds \u00b1{:.2g}%, which cancels between runs on one device",
                                            100 * tolerance.get<double>())
                              : ""}};
}

}  // namespace truewatt
