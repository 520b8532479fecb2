#include <fmt/format.h>

#include <algorithm>

#include "core/base/json_text.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {

void add_budget(HtmlPage& page, const std::string& subject, const nlohmann::json& figure) {
  const auto energy = energy_in(figure);
  std::vector<ErrorBudget::Term> terms;
  for (const nlohmann::json& term : items_at(figure, "/budget")) {
    const Reach reach{json_number(term, "/below_j").value_or(0), json_number(term, "/above_j").value_or(0)};
    const auto source = error_source_named(json_string(term, "/source"));
    if (source && reach.longer_j() > 0) terms.push_back({*source, reach});
  }
  if (!energy || terms.empty()) return;
  std::ranges::stable_sort(terms, std::greater{}, [](const auto& term) { return term.reach.longer_j(); });
  const double largest_j = terms.front().reach.longer_j();
  const EnergyFormat format(largest_j);
  const auto side = [&](double joules) {
    HtmlPage::Cell cell(joules > 0 ? format.plain(joules, largest_j) : "none", joules);
    cell.bar = joules / largest_j;
    return cell;
  };
  const std::size_t slight =
      std::erase_if(terms, [&](const auto& term) { return term.reach.longer_j() < largest_j / 100; });
  std::vector<HtmlPage::Row> rows;
  for (const auto& [source, reach] : terms)
    rows.push_back({fmt::format("{} ({})", info_of(source).meaning, info_of(source).name), side(reach.below_j),
                    side(reach.above_j)});
  page.section(
      "Error budget of " + subject,
      fmt::format("What makes the interval of {}, apart from calibration. Independent errors partly cancel, so "
                  "the rows need not add up to it.{} To narrow the largest, {}.",
                  energy_cell(figure).text, slight > 0 ? " Those under 1% of the largest are left out." : "",
                  info_of(terms.front().source).remedy));
  page.table({"Source", "Below", "Above"}, rows);
}

}  // namespace truewatt
