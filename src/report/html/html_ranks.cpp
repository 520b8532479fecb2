#include <fmt/format.h>
#include <algorithm>
#include <span>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "report/html/html_sections.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

struct ListedRank {
  const Json* facts;
  std::string node;
  std::optional<double> number;
  bool straggler;

  [[nodiscard]] std::string name() const { return fmt::format("{}", number.value_or(0)); }
};

std::vector<ListedRank> list_ranks(const Json& result) {
  std::vector<ListedRank> ranks;
  for (const Json& node : items_at(result, "/nodes")) {
    for (const Json& rank : items_at(node, "/ranks"))
      ranks.push_back({&rank, shortened(json_string(node, "/name"), 60), json_number(rank, "/rank"),
                       json_at(rank, "/straggler") == true});
  }
  std::erase_if(ranks, [](const ListedRank& rank) { return !rank.number; });
  std::ranges::stable_sort(ranks, {}, &ListedRank::number);
  return ranks;
}

/// Those in which the ranks spend most time.
std::vector<std::string> longest_regions(const std::vector<ListedRank>& ranks) {
  constexpr std::size_t kMostRegions = 14;
  std::map<std::string, double> seconds;
  for (const ListedRank& rank : ranks) {
    for (const Json& region : items_at(*rank.facts, "/regions"))
      seconds[json_string(region, "/name")] += json_number(region, "/duration_s").value_or(0);
  }
  std::vector<std::string> names;
  for (const auto& entry : seconds) names.push_back(entry.first);
  std::ranges::stable_sort(names, std::greater{}, [&](const std::string& name) { return seconds[name]; });
  names.resize(std::min(names.size(), kMostRegions));
  return names;
}

/// The ranks' mean time under each of `keys`, and then in each of `regions`.
Json mean_times(std::span<const ListedRank> ranks, const std::vector<std::string>& keys,
                const std::vector<std::string>& regions) {
  std::vector<std::pair<double, double>> sums(keys.size() + regions.size());
  const auto add = [&](std::size_t column, std::optional<double> seconds) {
    if (seconds && column < sums.size()) sums[column] = {sums[column].first + *seconds, sums[column].second + 1};
  };
  for (const ListedRank& rank : ranks) {
    for (std::size_t i = 0; i < keys.size(); ++i) add(i, json_number(*rank.facts, keys[i]));
    for (const Json& region : items_at(*rank.facts, "/regions"))
      add(keys.size() + (std::ranges::find(regions, json_string(region, "/name")) - regions.begin()),
          json_number(region, "/duration_s"));
  }
  Json row = Json::array();
  for (const auto& [seconds, count] : sums) row.push_back(count > 0 ? Json(seconds / count) : Json());
  return row;
}

/// Of many ranks, neighbours share a row. That would hide a straggler, which so keeps its own.
Json rank_by_phase_figure(const std::vector<ListedRank>& ranks, bool has_waiting) {
  constexpr std::size_t kRowsOfOthers = 256;
  constexpr std::size_t kRowsOfStragglers = 64;
  const std::vector<std::string> regions = longest_regions(ranks);
  std::vector<std::string> keys{"/working_s"};
  Json figure{{"unit", "s"}, {"columns", Json::array({"(working)"})}};
  if (has_waiting) {
    keys.emplace_back("/waiting_s");
    figure["columns"].push_back("(waiting)");
  }
  for (const std::string& name : regions) figure["columns"].push_back(shortened(name, 100));
  const std::size_t per_row = (ranks.size() + kRowsOfOthers - 1) / kRowsOfOthers;
  std::size_t room = kRowsOfStragglers;
  const auto stands_alone = [&](std::size_t i) { return ranks[i].straggler && room > 0; };
  for (std::size_t first = 0, end = 1; first < ranks.size(); first = end++) {
    if (stands_alone(first)) {
      --room;
    } else {
      while (end < std::min(first + per_row, ranks.size()) && !stands_alone(end)) ++end;
    }
    const ListedRank& rank = ranks[first];
    figure["rows"].push_back(
        end - first > 1 ? fmt::format("ranks {} to {}", rank.name(), ranks[end - 1].name())
                        : fmt::format("rank {} on {}{}", rank.name(), rank.node, rank.straggler ? ", straggler" : ""));
    figure["values"].push_back(mean_times(std::span(ranks).subspan(first, end - first), keys, regions));
  }
  return figure;
}

std::string rank_findings(const std::vector<ListedRank>& ranks, const Json& waiting) {
  std::vector<std::string> stragglers;
  for (const ListedRank& rank : ranks) {
    if (rank.straggler) stragglers.push_back(fmt::format("rank {} on {}", rank.name(), rank.node));
  }
  const std::string named = stragglers.empty() ? "" : "Stragglers: " + describe_some(stragglers) + ". ";
  if (!waiting.is_object()) return named + "Waiting was not marked, and so counts as work.";
  return fmt::format(
      "{}Waiting takes {} of the ranks' time; {} is wasted (beyond the rank that waits least). {} went to "
      "devices whose ranks were all waiting.",
      named, percent_cell(json_at(waiting, "/share")).text, percent_cell(json_at(waiting, "/wasted_share")).text,
      energy_cell(waiting).text);
}

}  // namespace

void add_ranks(HtmlPage& page, const Json& result) {
  std::vector<ListedRank> ranks = list_ranks(result);
  const auto is_timed = [](const ListedRank& rank) { return json_number(*rank.facts, "/working_s").has_value(); };
  if (std::ranges::count_if(ranks, is_timed) < 2) return;
  const Json& waiting = json_at(result, "/waiting");
  page.section("Ranks by phase", "Each rank's time at work, waiting and in a region, against the mean of all rows.");
  page.figure("heat", "ranks-by-phase", rank_by_phase_figure(ranks, waiting.is_object()));
  page.section("Ranks", rank_findings(ranks, waiting));
  std::stable_partition(ranks.begin(), ranks.end(), [&](auto& rank) { return rank.straggler || !is_timed(rank); });
  std::vector<HtmlPage::Row> rows;
  for (const ListedRank& rank : ranks) {
    const Json& facts = *rank.facts;
    rows.push_back({{rank.name(), rank.number},
                    rank.node,
                    time_cell(json_at(facts, "/working_s")),
                    time_cell(json_at(facts, "/waiting_s")),
                    energy_cell(json_at(facts, "/waiting")),
                    energy_cell(json_at(facts, "/own_gpus")),
                    rank.straggler   ? "straggler"
                    : is_timed(rank) ? ""
                                     : "cut off"});
  }
  page.table({"Rank", "Node", "Working", "Waiting", "While waiting", "Own GPUs", "Note"}, rows);
}

}  // namespace truewatt
