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
  return out;
}

}  // namespace truewatt
