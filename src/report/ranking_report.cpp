#include "report/ranking_report.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <map>
#include "core/base/text.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {

std::string render_slurm_weights(const NodeRanking& ranking) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  std::map<int, std::vector<std::string>> by_weight;
  for (const RankedNode& node : ranking.nodes) {
    if (!node.name.empty() && std::ranges::all_of(node.name, is_plain)) by_weight[node.weight].push_back(node.name);
  }
  std::string out = ranking.simulated ? "# SIMULATED\n" : "";
  for (const auto& [weight, names] : by_weight) out += fmt::format("NodeName={} Weight={}\n", join(names, ","), weight);
  return out;
}

std::string render_ranking(const NodeRanking& ranking, const Style& style) {
  Table table({"node", "jobs", "compared", "energy", "throttled", "weight"});
  for (const RankedNode& node : ranking.nodes) {
    const std::string reach = node.reach ? fmt::format(" \u00b1 {:.1f}%", 100 * *node.reach) : "";
    table.add({shortened(node.name, 40), std::to_string(node.jobs), std::to_string(node.compared_jobs),
               node.relative_energy ? fmt::format("{:+.1f}%{}", 100 * (*node.relative_energy - 1), reach) : "n/a",
               node.throttled_share ? fmt::format("{:.0f}%", 100 * *node.throttled_share) : "n/a",
               std::to_string(node.weight)});
  }
  return style.bold(fmt::format("Energy for like work against the median node, over {} job(s)", ranking.jobs)) +
         (ranking.simulated ? "  " + style.alert("[SIMULATED]") : "") + "\n\n" + table.render(style) +
         fmt::format(
             "\n  A difference within \u00b1{:.2g}% may be the sensors' calibration. For slurm.conf, lowest first:\n\n",
             100 * ranking.tolerance) +
         render_slurm_weights(ranking) + render_warnings(ranking.warnings, style);
}

void write_ranking_json(const NodeRanking& ranking, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.nodes/1");
    json.flag("simulated", ranking.simulated);
    json.number("jobs", static_cast<double>(ranking.jobs));
    json.number("tolerance", ranking.tolerance);
    json.objects("nodes", ranking.nodes, [&](const RankedNode& node) {
      const auto end = [&](double side) {
        return node.reach ? std::optional(node.relative_energy.value_or(1) + side * *node.reach) : std::nullopt;
      };
      json.text("name", node.name);
      json.number("jobs", static_cast<double>(node.jobs));
      json.number("compared_jobs", static_cast<double>(node.compared_jobs));
      json.number("relative_energy", node.relative_energy);
      json.number("low", end(-1));
      json.number("high", end(1));
      json.number("throttled_share", node.throttled_share);
      json.number("weight", node.weight);
    });
    json.warnings(ranking.warnings);
  });
}

}  // namespace truewatt
