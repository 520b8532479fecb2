#include "analysis/cluster/cluster_findings.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/statistics.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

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
  constexpr std::size_t kFewestNodes = 3;
  constexpr double kMostDeviations = 3.5 * 1.4826;  // of the median absolute deviation
  std::vector<double> joules;
  for (const NodeResult& node : cluster.nodes) {
    if (node.complete) joules.push_back(joules_of(node));
  }
  const double usual_j = even_median(joules);
  if (joules.size() < kFewestNodes || usual_j <= 0) return;
  for (double& value : joules) value = std::abs(value - usual_j);
  const double scatter_j = kMostDeviations * median(joules);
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
  warn_of_missing(cluster, result.warnings);
  warn_of_clocks(cluster, result.host.clock.asked_mpi, result.warnings);
}

}  // namespace truewatt
