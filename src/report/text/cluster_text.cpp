#include "report/text/cluster_text.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

double node_joules(const NodeResult* node) { return node->usage.energy.value_or(Energy{}).best_j(); }

std::string describe_clocks(const Cluster& cluster) {
  double error_s = 0;
  double offset_s = 0;
  bool by_mpi = true;
  for (const NodeResult& node : cluster.nodes) {
    error_s = std::max(error_s, node.clock.error_s.value_or(kForever));
    offset_s = std::max(offset_s, std::abs(node.clock.offset_s.value_or(0)));
    by_mpi = by_mpi && node.clock.offset_s;
  }
  if (by_mpi)
    return fmt::format("compared through MPI to {}; up to {} from rank 0's", format_duration(error_s),
                       format_duration(offset_s));
  return error_s == kForever ? "wall clocks, of unknown error"
                             : "wall clocks, within " + format_duration(error_s) + " by their kernels' account";
}

struct PlacedRank {
  const NodeResult* node;
  const RankResult* rank;

  [[nodiscard]] std::string number() const { return rank->rank ? std::to_string(*rank->rank) : "?"; }
};

std::string describe_waiting(const JobWaiting& waiting, std::size_t ranks) {
  return fmt::format(
      "  {:<11} {:.1f}% of the time of {}; {:.1f}% is wasted (beyond the rank that waits least)\n"
      "  {:<11} {} went to devices whose ranks were all waiting{}\n",
      "Waiting", 100 * waiting.share,
      waiting.ranks == ranks ? "all ranks" : fmt::format("the {} ranks that marked any", waiting.ranks),
      100 * waiting.wasted_share, "", EnergyFormat(waiting.energy.high_j()).with_interval(waiting.energy),
      waiting.energy.resolved() ? "" : " (unresolved)");
}

/// Of many, those that work longest and those that work least.
std::vector<PlacedRank> notable_ranks(std::vector<PlacedRank> ranks) {
  constexpr std::ptrdiff_t kMostRows = 16;
  std::ranges::stable_sort(ranks, std::greater{}, [](auto& one) { return one.rank->working_s; });
  const auto others = std::stable_partition(ranks.begin(), ranks.end(), [](auto& one) { return one.rank->straggler; });
  if (std::ssize(ranks) > kMostRows) {
    const std::ptrdiff_t longest = std::clamp(others - ranks.begin(), kMostRows / 2, kMostRows - 4);
    ranks.erase(ranks.begin() + longest, ranks.end() - (kMostRows - longest));
  }
  std::ranges::stable_sort(ranks, {}, [](auto& one) { return one.rank->rank; });
  return ranks;
}

std::string rank_table(const std::vector<PlacedRank>& shown, double median_s, const Style& style) {
  double most_j = 0;
  for (const auto& [node, rank] : shown)
    most_j = std::max({most_j, rank->own_gpus.value_or(Energy{}).high_j(), rank->waiting.value_or(Energy{}).high_j()});
  const EnergyFormat format(most_j);
  Table table({"rank", "node", "working", "to median", "waiting", "while waiting", "own GPUs", ""}, 1);
  for (const PlacedRank& one : shown) {
    const RankResult& rank = *one.rank;
    table.add({one.number(), shortened(one.node->name, 40), rank.exit_status ? format_duration(rank.working_s) : "n/a",
               rank.exit_status && median_s > 0 ? fmt::format("{:+.1f}%", 100 * (rank.working_s / median_s - 1)) : "",
               rank.waiting_s ? format_duration(*rank.waiting_s) : "",
               rank.waiting ? format.with_interval(*rank.waiting) : "",
               rank.own_gpus ? format.with_interval(*rank.own_gpus) : "",
               !rank.exit_status ? "cut off"
               : rank.straggler  ? "straggler"
                                 : ""});
  }
  return table.render(style);
}

/// Empty where it would only repeat the table of nodes.
std::string render_ranks(const Cluster& cluster, const Style& style) {
  std::vector<PlacedRank> ranks;
  std::vector<double> working_s;
  std::vector<std::string> stragglers;
  for (const NodeResult& node : cluster.nodes) {
    for (const RankResult& rank : node.ranks) {
      ranks.push_back({&node, &rank});
      if (rank.exit_status && (rank.waiting_s || !cluster.waiting)) working_s.push_back(rank.working_s);
      if (rank.straggler)
        stragglers.push_back(fmt::format("rank {} on {}", ranks.back().number(), shortened(node.name, 40)));
    }
  }
  if (!cluster.waiting && stragglers.empty() && ranks.size() <= cluster.nodes.size()) return "";
  std::string out = "\n";
  if (!stragglers.empty()) out += fmt::format("  {:<11} {}\n", "Stragglers", style.alert(describe_some(stragglers, 4)));
  out += cluster.waiting
             ? describe_waiting(*cluster.waiting, ranks.size())
             : fmt::format("  {:<11} not marked, and so counted as work; see run --mpi-calls and analyze --waiting\n",
                           "Waiting");
  const std::vector<PlacedRank> shown = notable_ranks(ranks);
  out += "\n" + rank_table(shown, even_median(working_s), style);
  if (shown.size() < ranks.size())
    out += fmt::format("  and {} ranks in between; --json has them all\n", ranks.size() - shown.size());
  return out;
}

}  // namespace

std::string render_nodes(const Cluster& cluster, const Style& style) {
  constexpr std::size_t kMostRows = 16;
  std::vector<const NodeResult*> shown;
  std::vector<double> joules;
  std::size_t ranks = 0;
  for (const NodeResult& node : cluster.nodes) {
    shown.push_back(&node);
    joules.push_back(node_joules(&node));
    ranks += node.ranks.size();
  }
  std::ranges::stable_sort(shown, std::greater{}, node_joules);
  const double median_j = even_median(joules);
  const EnergyFormat format(node_joules(shown.front()));
  std::ranges::stable_sort(shown, std::greater{}, [&](auto* node) {
    return node->complete ? std::abs(node_joules(node) - median_j) : kForever;
  });
  shown.resize(std::min(shown.size(), kMostRows));
  std::ranges::sort(shown);

  std::string out = fmt::format("  {:<11} {}, with {} rank(s)", "Nodes", cluster.nodes.size(), ranks);
  if (cluster.energy_imbalance) {
    out += fmt::format("; the highest is {:.1f}% above the mean in energy, and {:.1f}% in time",
                       100 * *cluster.energy_imbalance, 100 * cluster.time_imbalance.value_or(0));
  }
  if (cluster.nodes.size() > 1) out += fmt::format("\n  {:<11} {}", "Clocks", describe_clocks(cluster));
  Table table({"node", "ranks", "time", "energy", "to median", "mean", ""}, 1);
  for (const NodeResult* node : shown) {
    std::vector<int> numbers;
    for (const RankResult& rank : node->ranks) {
      if (rank.rank) numbers.push_back(*rank.rank);
    }
    table.add({shortened(node->name, 40), shortened(describe_ranges(numbers), 24), format_duration(node->duration_s),
               format.with_interval(node->usage.energy.value_or(Energy{})),
               cluster.nodes.size() > 1 && median_j > 0
                   ? fmt::format("{:+.1f}%", 100 * (node_joules(node) / median_j - 1))
                   : "",
               format_watts(node->usage.mean_w.value_or(0)),
               node->cut_off     ? "cut off"
               : !node->complete ? "incomplete"
               : node->outlier   ? "outlier"
                                 : ""});
  }
  out += "\n\n" + table.render(style);
  if (shown.size() < cluster.nodes.size())
    out +=
        fmt::format("  and {} nodes nearer to the median; --json has them all\n", cluster.nodes.size() - shown.size());
  return out + render_ranks(cluster, style);
}

}  // namespace truewatt
