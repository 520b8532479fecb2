// Usage: simulate-cluster FOLDER NODES SECONDS [SEED [RANKS_PER_NODE]]
// Writes a job's recordings: four GPUs a node, polled at 100 Hz, with the phases "compute" and "exchange". Node 3 draws
// a fifth more. All sensors differ from their preset in the same way. Prints the true joules of the job and its phases.
// With 1, 2, 4 or 8 ranks a node, these go in step and meet in "MPI_Allreduce", and rank 5 takes 30% longer to get
// there. The third figure is then that of the GPUs while all their ranks wait, and the second is the rest.
#include <fmt/format.h>

#include <filesystem>
#include <random>

#include "core/data/power_curve.hpp"
#include "core/sensor/presets.hpp"
#include "store/recording_writer.hpp"

namespace {

using namespace truewatt;

constexpr int kGpus = 4;
constexpr double kPollS = 0.01;

std::int64_t to_ns(double seconds) { return std::llround((100 + seconds) * 1e9); }

/// What one rank's file is to hold. Its GPUs all draw the same power.
struct RankPlan {
  int node = 0;
  int rank = 0;
  int first_gpu = 0;
  int gpus = kGpus;
  bool samples = true;
  std::array<std::string, 2> phases{"compute", "exchange"};
  std::vector<double> edges{0};  ///< of the phases, in turn
  PowerCurve truth;
};

struct Job {
  std::string folder;
  int nodes = 0;
  double seconds = 0;
  int seed = 0;
  int ranks_per_node = 0;
  std::array<double, 2> phase_j{};

  [[nodiscard]] RecordingHead head(const RankPlan& plan, const ModelPrior& preset) const {
    const int here = std::max(ranks_per_node, 1);
    const LaunchInfo launch{"srun",
                            fmt::format("n{}", plan.node),
                            plan.rank,
                            nodes * here,
                            here,
                            std::to_string(seed),
                            fmt::format("n[0-{}]", nodes - 1)};
    RecordingHead head{
        .host = {.launch = launch, .clock = {.kernel_error_s = 0.002}}, .arguments = {"./solver"}, .simulated = true};
    for (int gpu = plan.first_gpu; gpu < plan.first_gpu + plan.gpus; ++gpu) {
      const std::string id = fmt::format("gpu{}", gpu);
      head.devices.push_back({id, DeviceKind::kGpu, "simulated", "", {fmt::format("GPU-{}-{}", plan.node, gpu)}});
      if (plan.samples)
        head.channels.push_back({id + "/power", id, Quantity::kDefaultPower, "simulator", 0, kPollS, preset, 1e-3});
    }
    return head;
  }

  void write_alone(int node) {
    std::mt19937 random(seed * 100'000 + node);
    std::uniform_real_distribution<double> share;
    const double appetite = (node == 3 ? 1.2 : 1) * (0.99 + 0.02 * share(random));
    RankPlan plan{node, node};
    plan.truth.step(-10, 45);
    for (int phase = 0; plan.edges.back() < seconds; phase = 1 - phase) {
      const double start = plan.edges.back();
      const double end =
          std::min(start + (phase == 0 ? 0.3 + 1.2 * share(random) : 0.05 + 0.2 * share(random)), seconds);
      const double watts = appetite * (phase == 0 ? 250 : 90) * (0.97 + 0.06 * share(random));
      plan.truth.step(start, watts);
      phase_j.at(phase) += kGpus * watts * (end - start);
      plan.edges.push_back(end);
    }
    plan.truth.step(seconds, 45);
    write(plan, random);
  }

  /// Each step ends at the same time for all ranks.
  [[nodiscard]] std::vector<double> edges_in_step(int rank) const {
    std::mt19937 of_all(seed);
    std::mt19937 own(seed * 100'000 + rank + 1);
    std::uniform_real_distribution<double> share;
    std::vector<double> edges{0};
    while (edges.back() < seconds) {
      const double start = edges.back();
      const double work_s = 0.3 + 0.7 * share(of_all);
      edges.push_back(std::min(start + work_s * (rank == 5 ? 1.3 : 0.9 + 0.1 * share(own)), seconds));
      if (edges.back() < seconds) edges.push_back(std::min(start + 1.3 * work_s + 0.05, seconds));
    }
    return edges;
  }

  /// Of GPUs that these ranks use alike.
  PowerCurve power_under(const std::vector<RankPlan>& ranks, double appetite) {
    std::map<double, int> more_at_work{{seconds, 0}};
    for (const RankPlan& rank : ranks) {
      for (std::size_t i = 0; i < rank.edges.size(); ++i) more_at_work[rank.edges[i]] += i % 2 == 0 ? 1 : -1;
    }
    PowerCurve truth;
    truth.step(-10, 45);
    int at_work = 0;
    for (auto edge = more_at_work.begin(); edge->first < seconds; ++edge) {
      at_work += edge->second;
      const double watts = appetite * (90 + 160.0 * at_work / static_cast<double>(ranks.size()));
      truth.step(edge->first, watts);
      phase_j.at(at_work > 0 ? 0 : 1) += ranks.front().gpus * watts * (std::next(edge)->first - edge->first);
    }
    truth.step(seconds, 45);
    return truth;
  }

  void write_in_step(int node) {
    std::mt19937 random(seed * 100'000 + node);
    const int gpus = std::max(kGpus / ranks_per_node, 1);
    int rank = node * ranks_per_node;
    for (int gpu = 0; gpu < kGpus; gpu += gpus) {
      std::vector<RankPlan> sharing;
      for (int i = 0; i < std::max(ranks_per_node / kGpus, 1); ++i, ++rank)
        sharing.push_back({node, rank, gpu, gpus, i == 0, {"compute", "MPI_Allreduce"}, edges_in_step(rank)});
      sharing.front().truth = power_under(sharing, node == 3 ? 1.2 : 1);
      for (const RankPlan& plan : sharing) write(plan, random);
    }
  }

  void write(const RankPlan& plan, std::mt19937& random) const {
    const ModelPrior preset = require_preset("v100").prior_for(Quantity::kDefaultPower);
    SensorModel sensor = preset.candidates.front();
    sensor.window_s *= 1.15;
    sensor.delay_s += 0.003;
    RecordingWriter writer(fmt::format("{}/n{}.rank{}.twr", folder, plan.node, plan.rank), false, head(plan, preset));
    writer.keep();
    const std::array names{writer.region_name(plan.phases[0], Timing::kSynced),
                           writer.region_name(plan.phases[1], Timing::kSynced)};
    std::vector<StoredRegion> regions;
    for (std::size_t i = 0; i + 1 < plan.edges.size(); ++i)
      regions.push_back({names.at(i % 2), to_ns(plan.edges[i]), to_ns(plan.edges[i + 1])});
    writer.note_regions(regions);
    for (const auto& [key, value] :
         std::map<std::string, std::int64_t>{{"start_ns", to_ns(0)},
                                             {"end_ns", to_ns(seconds)},
                                             {"exit_status", 0},
                                             {"wall_start_us", (1'700'000'000LL + seed * 100'000LL) * 1'000'000}})
      writer.note_run_fact(key, value);

    std::uniform_real_distribution<double> share;
    std::normal_distribution<double> noise(0, 0.5);
    const int gpus = plan.samples ? plan.gpus : 0;
    std::vector<SensorView> views;
    std::vector<double> next_tick;
    std::vector<std::int64_t> shown(gpus);
    for (int gpu = 0; gpu < gpus; ++gpu) {
      views.emplace_back(plan.truth, sensor);
      next_tick.push_back(-1 - share(random));
    }
    std::vector<RawSample> samples;
    for (long poll = -20; static_cast<double>(poll) * kPollS < seconds + 0.3; ++poll) {
      const double time = (static_cast<double>(poll) + 0.02 * share(random)) * kPollS;
      for (int gpu = 0; gpu < gpus; ++gpu) {
        while (next_tick[gpu] <= time)
          shown[gpu] =
              std::llround(1e3 * (views[gpu].reading(std::exchange(next_tick[gpu], next_tick[gpu] + sensor.period_s)) +
                                  noise(random)));
        samples.push_back({gpu, to_ns(time), shown[gpu]});
      }
      if (samples.size() >= 32768) writer.commit(std::exchange(samples, {}));
    }
    writer.finish(samples);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) return 2;
  Job job{argv[1], std::atoi(argv[2]), std::atof(argv[3]), argc > 4 ? std::atoi(argv[4]) : 1,
          argc > 5 ? std::atoi(argv[5]) : 0};
  if (job.ranks_per_node < 0 || (job.ranks_per_node > 0 && 2 * kGpus % job.ranks_per_node != 0)) return 2;
  std::filesystem::create_directories(job.folder);
  for (int node = 0; node < job.nodes; ++node) job.ranks_per_node > 0 ? job.write_in_step(node) : job.write_alone(node);
  fmt::print("{} {} {}\n", job.phase_j[0] + job.phase_j[1], job.phase_j[0], job.phase_j[1]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
