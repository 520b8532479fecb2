#include "analysis/cluster/cluster_findings.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/statistics.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kFewestToCompare = 3;

/// How far from their median values may lie without being remarkable: 3.5 robust standard deviations.
double usual_scatter(std::vector<double> values) {
  constexpr double kMostDeviations = 3.5 * 1.4826;  // of the median absolute deviation
  const double usual = even_median(values);
  for (double& value : values) value = std::abs(value - usual);
  return kMostDeviations * median(std::move(values));
}

std::optional<double> imbalance_of(const std::vector<double>& values) {
  return values.size() > 1 && mean(values) > 0 ? std::optional(std::ranges::max(values) / mean(values) - 1)
                                               : std::nullopt;
}

double joules_of(const NodeResult& node) { return node.usage.energy.value_or(Energy{}).best_j(); }

void find_imbalance(Cluster& cluster, std::vector<RegionResult>& regions) {
  // The last entry is for the whole job.
  std::vector<std::vector<double>> joules(regions.size() + 1);
  std::vector<std::vector<double>> seconds(regions.size() + 1);
  for (const NodeResult& node : cluster.nodes) {
    if (!node.complete) continue;
    joules.back().push_back(joules_of(node));
    seconds.back().push_back(node.duration_s);
    for (const NodeResult::InRegion& part : node.regions) {
      joules[part.region].push_back(part.energy.best_j());
      seconds[part.region].push_back(part.duration_s);
    }
  }
  cluster.energy_imbalance = imbalance_of(joules.back());
  cluster.time_imbalance = imbalance_of(seconds.back());
  for (std::size_t i = 0; i < regions.size(); ++i) {
    regions[i].energy_imbalance = imbalance_of(joules[i]);
    regions[i].time_imbalance = imbalance_of(seconds[i]);
  }
}

/// An outlier lies beyond the scatter of the others, and beyond what its interval and calibration could explain.
void find_outliers(Cluster& cluster, std::vector<Warning>& warnings) {
  std::vector<double> joules;
  for (const NodeResult& node : cluster.nodes) {
    if (node.complete) joules.push_back(joules_of(node));
  }
  const double usual_j = even_median(joules);
  if (joules.size() < kFewestToCompare || usual_j <= 0) return;
  const double scatter_j = usual_scatter(joules);
  std::vector<std::string> named;
  for (NodeResult& node : cluster.nodes) {
    const double uncertainty_j =
        node.usage.energy.value_or(Energy{}).max_deviation_j() + node.usage.tolerance * usual_j;
    node.outlier = node.complete && std::abs(joules_of(node) - usual_j) > std::max(scatter_j, uncertainty_j);
    if (node.outlier) named.push_back(fmt::format("{} ({:+.0f}%)", node.name, 100 * (joules_of(node) / usual_j - 1)));
  }
  if (named.empty()) return;
  warnings.push_back(
      {WarningCode::kOutlierNode, describe_some(named), "far from the median node's energy",
       "check its share of the work and its cooling; truewatt nodes shows whether it is so in other jobs"});
}

/// One that failed or was cut off has done only part of its work. The Slurm prolog's recordings are of no rank.
bool did_its_work(const RankResult& rank) { return rank.rank && rank.exit_status == 0; }

void add_up_waiting(Cluster& cluster) {
  JobWaiting all;
  double time_s = 0;
  std::vector<const RankResult*> ranks;
  for (const NodeResult& node : cluster.nodes) {
    if (node.waiting) all.energy += *node.waiting;
    for (const RankResult& rank : node.ranks) {
      if (!rank.waiting_s) continue;
      ranks.push_back(&rank);
      time_s += rank.working_s + *rank.waiting_s;
    }
  }
  if (time_s <= 0) return;
  const RankResult* least = std::ranges::min(
      ranks, {}, [](const RankResult* rank) { return std::pair(!did_its_work(*rank), rank->waiting_s); });
  for (const RankResult* rank : ranks) {
    all.share += rank->waiting_s.value_or(0) / time_s;
    all.wasted_share += std::max(rank->waiting_s.value_or(0) - least->waiting_s.value_or(0), 0.0) / time_s;
  }
  all.ranks = ranks.size();
  cluster.waiting = all;
}

/// A straggler works longer than the others. Where waiting is marked it must also wait less, since a rank that only
/// started early spends the difference in MPI_Init, and holds nobody up.
void find_stragglers(Cluster& cluster) {
  constexpr double kLeastShare = 0.05;
  constexpr double kLeastLeadS = 0.5;  // launchers and start-up make differences below this
  std::vector<RankResult*> ranks;
  std::vector<double> working_s;
  std::vector<double> waiting_s;
  for (NodeResult& node : cluster.nodes) {
    for (RankResult& rank : node.ranks) {
      if (!did_its_work(rank) || (cluster.waiting && !rank.waiting_s)) continue;
      ranks.push_back(&rank);
      working_s.push_back(rank.working_s);
      waiting_s.push_back(rank.waiting_s.value_or(0));
    }
  }
  if (ranks.size() < kFewestToCompare) return;
  const double usual_working_s = even_median(working_s);
  const double usual_waiting_s = even_median(waiting_s);
  const double least_s = std::max(kLeastShare * usual_working_s, kLeastLeadS);
  const double scatter_s = usual_scatter(working_s);
  for (RankResult* rank : ranks) {
    rank->straggler = rank->working_s - usual_working_s > std::max(least_s, scatter_s) &&
                      (!rank->waiting_s || usual_waiting_s - *rank->waiting_s > least_s);
  }
}

void warn_of_missing(const Cluster& cluster, std::vector<Warning>& warnings) {
  std::vector<std::string> parts;
  if (!cluster.missing_nodes.empty()) parts.push_back(describe_some(cluster.missing_nodes));
  if (!cluster.missing_ranks.empty())
    parts.push_back((cluster.missing_ranks.size() > 1 ? "ranks " : "rank ") + describe_ranges(cluster.missing_ranks));
  if (parts.empty()) return;
  warnings.insert(
      warnings.begin(),
      {WarningCode::kMissingNodes, fmt::format("{}", fmt::join(parts, "; ")),
       "not recorded here, so the figures lack their regions and any device that they sampled",
       "check that every node ran truewatt, and that the folder is on a shared file system or was gathered from all"});
}

void warn_of_clocks(const Cluster& cluster, bool mpi_was_asked, std::vector<Warning>& warnings) {
  constexpr double kVisibleErrorS = 0.1;
  std::vector<std::string> doubtful;
  double worst_s = 0;
  for (const NodeResult& node : cluster.nodes) {
    worst_s = std::max(worst_s, node.clock.error_s.value_or(kForever));
    if (node.clock.error_s.value_or(kForever) > kVisibleErrorS || (mpi_was_asked && !node.clock.offset_s))
      doubtful.push_back(node.name);
  }
  if (doubtful.empty() || cluster.nodes.size() < 2) return;
  warnings.push_back({WarningCode::kClockError, describe_some(doubtful),
                      (worst_s == kForever ? "the kernel does not keep its clock in step"
                                           : "its clock may be off by " + format_duration(worst_s)) +
                          ", which can shift it in pictures and traces but changes no energy",
                      mpi_was_asked ? "--mpi saw no MPI_Init there; it needs Open MPI or an MPICH, linked dynamically"
                                    : "for an MPI program, add --mpi"});
}

}  // namespace

void add_findings(Cluster& cluster, Result& result) {
  find_imbalance(cluster, result.regions);
  find_outliers(cluster, result.warnings);
  add_up_waiting(cluster);
  find_stragglers(cluster);
  warn_of_missing(cluster, result.warnings);
  warn_of_clocks(cluster, result.host.clock.asked_mpi, result.warnings);
}

}  // namespace truewatt
