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
namespace {

std::string html_text(std::string_view text) {
  constexpr std::size_t kLongest = 600;
  std::string out;
  for (const char c : shortened(text, kLongest))
    out += contains("&<>\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return out;
}

}  // namespace

void HtmlPage::headline(const std::string& subject, const std::string& figure, const std::string& meaning,
                        const Json& result) {
  title_ = shortened(subject, 120);
  body_ +=
      fmt::format("<header><h1>{}</h1>\n<p class=headline><strong>{}</strong>", html_text(title_), html_text(figure));
  for (const auto& [path, when, stamp] :
       {std::tuple{"/simulated", true, "simulated"}, {"/scaled", true, "scaled"}, {"/complete", false, "incomplete"}}) {
    if (json_at(result, path) == when) body_ += fmt::format(" <mark>{}</mark>", stamp);
  }
  body_ += fmt::format("</p>\n<p class=note>{}</p></header>\n", html_text(meaning));
}

void HtmlPage::facts(const Lines& lines) {
  body_ += "<dl>\n";
  for (const auto& [label, text] : lines) {
    if (!text.empty()) body_ += fmt::format("<dt>{}<dd>{}\n", html_text(label), html_text(text));
  }
  body_ += "</dl>\n";
}

void HtmlPage::warnings(const Json& result) {
  constexpr int kMostOfOneCode = 4;
  std::map<std::string, int> counts;
  for (const Json& warning : items_at(result, "/warnings")) ++counts[json_string(warning, "/code")];
  std::string list;
  for (const Json& warning : items_at(result, "/warnings")) {
    int& count = counts[json_string(warning, "/code")];
    if (count > 0) list += "<li>" + html_text(json_string(warning, "/message"));
    if (count > kMostOfOneCode)
      list += fmt::format(" (and {} more of this kind; --json has them all)", std::exchange(count, 0) - 1);
  }
  if (!list.empty()) body_ += "<ul class=warnings aria-label=Warnings>\n" + list + "</ul>\n";
}

void HtmlPage::section(const std::string& title, const std::string& note) {
  body_ += "<h2>" + html_text(title) + "</h2>\n" + (note.empty() ? "" : "<p class=note>" + html_text(note) + "</p>\n");
}

void HtmlPage::table(const std::vector<std::string>& header, const std::vector<Row>& rows) {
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
  for (const Row& row : shown) {
    body_ += "<tr>";
    for (const std::size_t i : used) {
      const std::optional<double> order = row[i].order;
      body_ +=
          (order ? fmt::format("<td data-order={:.7g}>", *order) : "<td>") + html_text(shortened(row[i].text, 200));
    }
    body_ += "\n";
  }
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
