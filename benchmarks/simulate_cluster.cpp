// Usage: simulate-cluster FOLDER NODES SECONDS [SEED]
// Writes a job's recordings: four GPUs a node, polled at 100 Hz, with the phases "compute" and "exchange". Node 3 draws
// a fifth more. All sensors differ from their preset in the same way. Prints the true joules of the job and its phases.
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

struct Job {
  std::string folder;
  int nodes = 0;
  double seconds = 0;
  int seed = 0;
  std::array<double, 2> phase_j{};

  [[nodiscard]] RecordingHead head(int node, const ModelPrior& preset) const {
    const LaunchInfo launch{
        "srun", fmt::format("n{}", node), node, nodes, 1, std::to_string(seed), fmt::format("n[0-{}]", nodes - 1)};
    RecordingHead head{
        .host = {.launch = launch, .clock = {.kernel_error_s = 0.002}}, .arguments = {"./solver"}, .simulated = true};
    for (int gpu = 0; gpu < kGpus; ++gpu) {
      const std::string id = fmt::format("gpu{}", gpu);
      head.devices.push_back({id, DeviceKind::kGpu, "simulated", "", {fmt::format("GPU-{}-{}", node, gpu)}});
      head.channels.push_back({id + "/power", id, Quantity::kDefaultPower, "simulator", 0, kPollS, preset, 1e-3});
    }
    return head;
  }

  void write(int node) {
    const ModelPrior preset = require_preset("v100").prior_for(Quantity::kDefaultPower);
    SensorModel sensor = preset.candidates.front();
    sensor.window_s *= 1.15;
    sensor.delay_s += 0.003;
    RecordingWriter writer(fmt::format("{}/n{}.rank{}.twr", folder, node, node), false, head(node, preset));
    writer.keep();
    const std::array names{writer.region_name("compute", Timing::kSynced),
                           writer.region_name("exchange", Timing::kSynced)};
    std::mt19937 random(seed * 100'000 + node);
    std::uniform_real_distribution<double> share;
    std::normal_distribution<double> noise(0, 0.5);
    const double appetite = (node == 3 ? 1.2 : 1) * (0.99 + 0.02 * share(random));
    PowerCurve truth;
    truth.step(-10, 45);
    std::vector<StoredRegion> regions;
    double start = 0;
    for (int phase = 0; start < seconds; phase = 1 - phase) {
      const double end =
          std::min(start + (phase == 0 ? 0.3 + 1.2 * share(random) : 0.05 + 0.2 * share(random)), seconds);
      const double watts = appetite * (phase == 0 ? 250 : 90) * (0.97 + 0.06 * share(random));
      truth.step(start, watts);
      phase_j.at(phase) += kGpus * watts * (end - start);
      regions.push_back({names.at(phase), to_ns(std::exchange(start, end)), to_ns(end)});
    }
    truth.step(seconds, 45);
    writer.note_regions(regions);
    for (const auto& [key, value] :
         std::map<std::string, std::int64_t>{{"start_ns", to_ns(0)},
                                             {"end_ns", to_ns(seconds)},
                                             {"exit_status", 0},
                                             {"wall_start_us", (1'700'000'000LL + seed * 100'000LL) * 1'000'000}})
      writer.note_run_fact(key, value);

    std::vector<SensorView> views(kGpus, SensorView(truth, sensor));
    std::array<double, kGpus> next_tick{};
    std::array<std::int64_t, kGpus> shown{};
    for (double& tick : next_tick) tick = -1 - share(random);
    std::vector<RawSample> samples;
    for (long poll = -20; static_cast<double>(poll) * kPollS < seconds + 0.3; ++poll) {
      const double time = (static_cast<double>(poll) + 0.02 * share(random)) * kPollS;
      for (int gpu = 0; gpu < kGpus; ++gpu) {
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
  Job job{argv[1], std::atoi(argv[2]), std::atof(argv[3]), argc > 4 ? std::atoi(argv[4]) : 1};
  std::filesystem::create_directories(job.folder);
  for (int node = 0; node < job.nodes; ++node) job.write(node);
  fmt::print("{} {} {}\n", job.phase_j[0] + job.phase_j[1], job.phase_j[0], job.phase_j[1]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
