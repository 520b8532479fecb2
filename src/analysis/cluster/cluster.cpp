#include "analysis/cluster/cluster.hpp"
#include <algorithm>
#include "analysis/cluster/cluster_findings.hpp"
#include "analysis/cluster/shared_models.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"

namespace truewatt {
namespace {

double start_on_job_clock(const NodeSummary& summary) {
  return summary.result.axis.wall_origin_s.value_or(0) - summary.node.clock.offset_s.value_or(0);
}

/// Takes the nodes' results apart, and builds the job's from them.
class NodeSum {
 public:
  NodeSum(Result& sum, const NodeSummary& first, double origin_s)
      : sum_(sum), cluster_(sum.cluster.emplace()), origin_s_(origin_s) {
    const Result& like = first.result;
    sum.boundary = like.boundary;
    sum.measured_boundary = like.measured_boundary;
    sum.scaling = like.scaling;
    sum.axis.wall_origin_s = origin_s;
    sum.host = like.host;
    sum.command = like.command;
    sum.total = {Energy{}, 0, 0, 0};
    sum.above_idle.emplace();
    sum.tdp_w = 0;
  }

  void add(NodeSummary summary) {
    summary.node.start_s = start_on_job_clock(summary) - origin_s_;
    NodeResult& node = cluster_.nodes.emplace_back(std::move(summary.node));
    Result& part = summary.result;
    node.first_device = sum_.devices.size();
    node.devices = part.devices.size();
    add_totals(part);
    add_regions(part, node);
    add_devices(part, node);
    for (Warning& warning : part.warnings) {
      warning.subject = warning.subject.empty() ? node.name : node.name + ":" + warning.subject;
      if (warning.code == WarningCode::kSimulated) warning.subject.clear();
      if (warning.code != WarningCode::kSimulated || !std::exchange(told_of_simulation_, true))
        sum_.warnings.push_back(std::move(warning));
    }
    for (const auto& [path, joules] : part.stacks) sum_.stacks[path] += joules;
  }

 private:
  static Interval on_job_clock(Interval time, const NodeResult& node) {
    const double rate = 1 - node.clock.drift.value_or(0);
    return {node.start_s + rate * time.start, node.start_s + rate * time.end};
  }

  void add_totals(const Result& part) {
    add_part(sum_, part.total, part.above_idle);
    sum_.tdp_w = sum_.tdp_w && part.tdp_w ? std::optional(*sum_.tdp_w + *part.tdp_w) : std::nullopt;
    sum_.outside_regions = sum_.outside_regions.value_or(Energy{}) +=
        part.outside_regions.value_or(part.total.energy.value_or(Energy{}));
    if (part.window.length() > sum_.window.length()) sum_.window = part.window;
    sum_.simulated = sum_.simulated || part.simulated;
    sum_.complete = sum_.complete && part.complete;
    if (sum_.command && part.command) {
      sum_.command->merge_exit_status(*part.command);
      if (part.command->stop_signal != 0) sum_.command->stop_signal = part.command->stop_signal;
    }
    if (part.measured_boundary == sum_.measured_boundary) return;
    sum_.measured_boundary = Boundary::kComponents;
    if (!sum_.scaling.is_scaled()) sum_.boundary = Boundary::kComponents;
    if (std::exchange(told_of_boundaries_, true)) return;
    sum_.warnings.push_back(
        {WarningCode::kNotCovered, part.file,
         "its total covers other kinds of device than that of " + printable(cluster_.nodes.front().name),
         "choose one for all with --boundary"});
  }

  void add_regions(Result& part, NodeResult& node) {
    const auto first_device = static_cast<int>(node.first_device);
    for (const RegionResult& region : part.regions) {
      const int number = names_.intern(region.name);
      if (number == std::ssize(sum_.regions)) sum_.regions.push_back({region.name});
      RegionResult& all = sum_.regions[number];
      all.count += region.count;
      all.duration_s += (region.duration_s - all.duration_s) / ++nodes_in_region_[number];
      all.energy += region.energy;
      all.self += region.self;
      all.timing = std::max(all.timing, region.timing);
      for (const auto& [unit, amount] : region.work) all.work[unit] += amount;
      for (const auto& [device, energy] : region.by_device) all.by_device.push_back({first_device + device, energy});
      node.regions.push_back({number, region.duration_s, region.energy});
    }
    for (RankResult& rank : node.ranks) {
      for (RankResult::InRegion& own : rank.regions) own.region = node.regions[own.region].region;
    }
    for (const Occurrence& one : part.occurrences) {
      sum_.occurrences.push_back({node.regions[one.region].region,
                                  one.device >= 0 ? first_device + one.device : kEveryDevice,
                                  on_job_clock(one.time, node), one.energy, node.name});
    }
    for (RegionTrack& track : part.tracks) {
      track.node = cluster_.nodes.size() - 1;
      for (RegionTrack::Span& span : track.spans)
        span = {on_job_clock(span.time, node), node.regions[span.region].region, span.depth};
      sum_.tracks.push_back(std::move(track));
    }
  }

  void add_devices(Result& part, NodeResult& node) {
    const auto name_node = [&](std::string& id) { id.insert(0, id.empty() ? "" : node.name + ":"); };
    for (DeviceResult& device : part.devices) {
      for (std::string* id : {&device.device.id, &device.device.parent, &device.channel}) name_node(*id);
      for (CurvePoint& point : device.curve) point.time = on_job_clock(point.time, node);
      sum_.devices.push_back(std::move(device));
    }
    for (ChannelResult& channel : part.channels) {
      for (std::string* id : {&channel.channel.id, &channel.channel.device}) name_node(*id);
      sum_.channels.push_back(std::move(channel));
    }
    for (RankResult& rank : node.ranks) std::ranges::for_each(rank.gpus, name_node);
  }

  Result& sum_;
  Cluster& cluster_;
  double origin_s_;
  NameTable names_;
  std::map<int, double> nodes_in_region_;
  bool told_of_simulation_ = false;
  bool told_of_boundaries_ = false;
};

/// In a large job the nodes' own errors average out, and only those that they share matter. So a few nodes are fitted
/// in full to find the sensors' model, and the others quickly with that.
std::vector<NodeSummary> summarize_nodes(const std::vector<NodeFiles>& nodes, const InputOptions& input,
                                         AnalysisOptions options) {
  constexpr std::size_t kLargeJob = 16;
  constexpr std::size_t kFittedInFull = 2;
  constexpr std::size_t kMostThreads = 32;
  constexpr std::size_t kFewestSteps = 200;
  constexpr std::size_t kStepsOfPicture = 500'000;
  if (options.is_for_picture)
    std::tie(options.curve_budget, options.curve_cut_at_regions) = std::pair(kStepsOfPicture, false);
  if (options.curve_budget > 0) options.curve_budget = std::max(options.curve_budget / nodes.size(), kFewestSteps);
  std::vector<NodeSummary> summaries(nodes.size());
  SharedModels models;
  const auto summarize = [&](std::size_t first, std::size_t count) {
    in_parallel(count, kMostThreads, [&](std::size_t i) {
      AnalysisOptions own = options;
      own.one_thread = count >= std::thread::hardware_concurrency();
      if (first + i >= options.nodes_with_tracks) own.nodes_with_tracks = 0;
      summaries[first + i] = summarize_node(nodes[first + i], input, own, models);
    });
  };
  const std::size_t in_full = nodes.size() < kLargeJob || options.thorough ? nodes.size() : kFittedInFull;
  summarize(0, in_full);
  for (std::size_t i = 0; i < in_full && in_full < nodes.size(); ++i) models.learn(summaries[i].result);
  options.effort = Effort::kFast;
  summarize(in_full, nodes.size() - in_full);
  return summaries;
}

/// Growing by doubling would take up to three times the memory.
void make_room(const std::vector<NodeSummary>& summaries, Result& sum) {
  std::size_t devices = 0;
  std::size_t channels = 0;
  for (const NodeSummary& summary : summaries) {
    devices += summary.result.devices.size();
    channels += summary.result.channels.size();
  }
  sum.devices.reserve(devices);
  sum.channels.reserve(channels);
}

/// One node may lack a region, but a name that none has is a mistake.
void require_regions(const std::vector<std::string>& waiting, const std::vector<RegionResult>& regions) {
  for (const std::string& name : waiting) {
    if (std::ranges::count(regions, name, &RegionResult::name) > 0) continue;
    throw UsageError("--waiting: there is no region named " + quote(name),
                     regions.empty() ? "mark it in the program, or record with --mpi-calls"
                                     : "use a region's name, such as " + quote(regions.front().name));
  }
}

}  // namespace

void check_options_of_job(const InputOptions& input) {
  if (!input.regions_file.empty() || input.align || !input.shifts.empty())
    throw UsageError("--regions, --shift and --align do not go with a job's folder",
                     "mark the regions in the program, or give one node's recording");
  if (!input.requests_file.empty())
    throw UsageError("--requests does not go with a job's folder",
                     "give the recording or the log of the node that served them");
}

Result merge_nodes(const std::vector<std::string>& paths, JobFiles job, std::vector<NodeSummary> summaries,
                   const AnalysisOptions& asked) {
  Result sum{.file = describe_some(paths, 1), .format = "recording", .warnings = std::move(job.warnings)};
  const std::optional<KeptError> first_failure = summaries.front().failure;
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    const std::optional<KeptError>& failure = summaries[i].failure;
    if (!failure) continue;
    job.missing_nodes.push_back(job.nodes[i].name);
    sum.warnings.push_back({WarningCode::kIncomplete, job.nodes[i].name, failure->cause, failure->remedy});
  }
  std::erase_if(summaries, [](const NodeSummary& summary) { return summary.failure.has_value(); });
  if (summaries.empty() && first_failure) throw Error(first_failure->cause, first_failure->remedy);
  make_room(summaries, sum);
  NodeSum nodes(sum, summaries.front(),
                start_on_job_clock(*std::ranges::min_element(summaries, {}, start_on_job_clock)));
  for (NodeSummary& summary : summaries) nodes.add(std::move(summary));
  require_regions(asked.waiting, sum.regions);
  if (sum.regions.empty()) sum.outside_regions.reset();
  sum.complete = sum.complete && job.has_every_file && job.missing_nodes.empty() && job.missing_ranks.empty();
  if (sum.cluster) {
    sum.cluster->missing_nodes = std::move(job.missing_nodes);
    sum.cluster->missing_ranks = std::move(job.missing_ranks);
    add_findings(*sum.cluster, sum);
  }
  return sum;
}

Result analyze_job(const std::vector<std::string>& paths, const InputOptions& input, const AnalysisOptions& asked) {
  check_options_of_job(input);
  JobFiles job = find_job(paths);
  std::vector<NodeSummary> summaries = summarize_nodes(job.nodes, input, asked);
  return merge_nodes(paths, std::move(job), std::move(summaries), asked);
}

}  // namespace truewatt
