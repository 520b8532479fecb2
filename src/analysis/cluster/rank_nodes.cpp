#include "analysis/cluster/rank_nodes.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <filesystem>
#include <set>
#include "analysis/cluster/cluster.hpp"
#include "analysis/cluster/job_files.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "estimate/trials.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

/// One node in one job.
struct NodeWork {
  int node = 0;
  int work = 0;  ///< the same for like work
  double log_joules = 0;
};

void list_jobs(const std::string& path, bool may_descend, std::vector<std::string>& jobs) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return jobs.push_back(path);
  const std::vector<std::string> recordings = recordings_in(path);
  const auto is_of_job = [](const std::string& file) {
    try {
      return !open_recording(file, kForever).host.launch.launcher.empty();
    } catch (const Error&) {
      return true;
    }
  };
  if (!recordings.empty() && is_of_job(recordings.front())) {
    jobs.push_back(path);
  } else {
    std::ranges::copy(recordings, std::back_inserter(jobs));
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored)) {
    if (may_descend && entry.is_directory(ignored)) list_jobs(entry.path(), false, jobs);
  }
}

class NodeLedger {
 public:
  /// The nodes of one job do like work. So do jobs on one node each, if their command is the same.
  void add(const std::string& path, const Result& job) {
    const Cluster cluster = job.cluster.value_or(Cluster{});
    const CommandRun command = job.command.value_or(CommandRun{});
    // The Slurm prolog leaves that mark where two jobs had a node at once.
    std::error_code ignored;
    const bool was_alone = !std::filesystem::exists(path + "/.shared", ignored) &&
                           std::ranges::count(job.warnings, WarningCode::kNotAlike, &Warning::code) == 0;
    ++ranking_.jobs;
    ranking_.simulated = ranking_.simulated || job.simulated;
    ranking_.tolerance = std::max(ranking_.tolerance, job.total.tolerance);
    for (const NodeResult& node : cluster.nodes) {
      const int number = nodes_.intern(node.name);
      if (number == std::ssize(ranking_.nodes)) ranking_.nodes.push_back({node.name});
      ++ranking_.nodes[number].jobs;
      std::string work = cluster.nodes.size() > 1 ? path : join(command.arguments, "\n");
      work += fmt::format("\n{} ranks", node.ranks.size());
      std::optional<double> throttled;
      for (const DeviceResult& device : std::span(job.devices).subspan(node.first_device, node.devices)) {
        if (!device.in_total) continue;
        work += fmt::format("\n{} {}", name_of(device.device.kind), device.device.name);
        throttled = std::max(throttled, device.throttled_share);
      }
      if (throttled) {
        throttled_s_[number] += *throttled * node.duration_s;
        watched_s_[number] += node.duration_s;
      }
      const Energy energy = node.usage.energy.value_or(Energy{});
      if (was_alone && node.complete && command.exit_status == 0 && energy.resolved() && energy.best_j() > 0)
        works_done_.push_back({number, works_.intern(work), std::log(energy.best_j())});
    }
  }

  void warn(Warning warning) { ranking_.warnings.push_back(std::move(warning)); }

  NodeRanking finish() && {
    std::map<int, std::set<int>> nodes_of_work;
    for (const NodeWork& one : works_done_) nodes_of_work[one.work].insert(one.node);
    std::erase_if(works_done_, [&](const NodeWork& one) { return nodes_of_work[one.work].size() < 2; });
    compare();
    warn_of_islands(nodes_of_work);
    std::vector<std::string> unmatched;
    for (int number = 0; RankedNode & node : ranking_.nodes) {
      if (watched_s_[number] > 0) node.throttled_share = throttled_s_[number] / watched_s_[number];
      // In steps of 2%, as Slurm schedules better with few different weights.
      node.weight = 2 * static_cast<int>(std::clamp(
                            std::round(50 * node.relative_energy.value_or(1) * (1 + node.throttled_share.value_or(0))),
                            1.0, 1e6));
      if (!node.relative_energy) unmatched.push_back(node.name);
      ++number;
    }
    if (!unmatched.empty()) {
      warn({WarningCode::kNotAlike, describe_some(unmatched),
            "no other node did like work, so its energy is taken as usual",
            "run a job across several nodes, or one command on each under truewatt run"});
    }
    std::ranges::sort(ranking_.nodes, {},
                      [](const RankedNode& n) { return std::tuple(n.weight, n.relative_energy.value_or(1), n.name); });
    return std::move(ranking_);
  }

 private:
  void warn_of_islands(const std::map<int, std::set<int>>& nodes_of_work) {
    std::vector<int> leader(nodes_.size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto island_of = [&](int node) {
      while (leader[node] != node) node = leader[node] = leader[leader[node]];
      return node;
    };
    for (const auto& [work, nodes] : nodes_of_work) {
      for (const int node : nodes) leader[island_of(node)] = island_of(*nodes.begin());
    }
    std::set<int> islands;
    for (const NodeWork& one : works_done_) islands.insert(island_of(one.node));
    if (islands.size() < 2) return;
    warn({WarningCode::kNotAlike, "",
          fmt::format("the nodes fall into {} groups that share no work, and are compared only within those",
                      islands.size()),
          "run a job that spans the groups"});
  }

  /// Fits log energy as a term for the work plus one for the node, by turns.
  void compare() {
    constexpr int kTurns = 200;
    std::vector<double> of_node(nodes_.size());
    std::vector<double> of_work(works_.size());
    std::vector<double> on_node(nodes_.size());
    std::vector<double> at_work(works_.size());
    for (const NodeWork& one : works_done_) ++on_node[one.node], ++at_work[one.work];
    for (int turn = 0; turn < kTurns; ++turn) {
      std::ranges::fill(of_work, 0);
      for (const NodeWork& s : works_done_) of_work[s.work] += (s.log_joules - of_node[s.node]) / at_work[s.work];
      std::ranges::fill(of_node, 0);
      for (const NodeWork& s : works_done_) of_node[s.node] += (s.log_joules - of_work[s.work]) / on_node[s.node];
    }
    double misfit = 0;
    for (const NodeWork& s : works_done_) misfit += square(s.log_joules - of_work[s.work] - of_node[s.node]);
    std::vector<double> compared;
    for (std::size_t i = 0; i < of_node.size(); ++i) {
      if (on_node[i] > 0) compared.push_back(of_node[i]);
    }
    const double usual = even_median(compared);
    const auto freedom = std::ssize(works_done_) + 1 - std::ssize(compared) -
                         std::ranges::count_if(at_work, [](double n) { return n > 0; });
    for (std::size_t i = 0; i < of_node.size(); ++i) {
      RankedNode& node = ranking_.nodes[i];
      node.compared_jobs = static_cast<std::size_t>(on_node[i]);
      if (on_node[i] == 0) continue;
      node.relative_energy = std::exp(of_node[i] - usual);
      // The median node's term is as unsure as its own.
      const auto spare = static_cast<double>(freedom);
      if (freedom > 0)
        node.reach = *node.relative_energy * student_t95(spare) * std::sqrt(2 * misfit / spare / on_node[i]);
    }
  }

  NodeRanking ranking_;
  NameTable nodes_;
  NameTable works_;
  std::vector<NodeWork> works_done_;
  std::map<int, double> throttled_s_;
  std::map<int, double> watched_s_;
};

}  // namespace

NodeRanking rank_nodes(const std::vector<std::string>& paths, const AnalysisOptions& options) {
  std::vector<std::string> jobs;
  for (const std::string& path : paths) list_jobs(path, true, jobs);
  if (jobs.empty())
    throw Error(describe_some(paths) + ": there are no recordings in there",
                "give the folders of truewatt run -o DIR/");
  std::ranges::sort(jobs, comes_before);
  NodeLedger ledger;
  std::size_t failures = 0;
  for (const std::string& job : jobs) {
    try {
      ledger.add(job, analyze_job({job}, {}, options));
    } catch (const Error& error) {
      if (++failures == jobs.size()) throw;
      ledger.warn({WarningCode::kIncomplete, job, std::string("left out: ") + error.what(), error.remedy()});
    }
  }
  return std::move(ledger).finish();
}

}  // namespace truewatt
