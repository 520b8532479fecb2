// Sampling, recording and the benchmark's protocol, on the simulator and a fake clock.
#include <gtest/gtest.h>

#include <csignal>

#include "analysis/measurement_analysis.hpp"
#include "experiment/bench.hpp"
#include "live/live_view.hpp"
#include "platform/fake_clock.hpp"
#include "sensors/discover.hpp"
#include "sensors/simulator.hpp"

namespace truewatt {
namespace {

class OnFakeClock : public testing::Test {
 protected:
  LiveOptions simulating(const std::string& preset) { return {.sensors = {.simulate = preset, .clock = &clock}}; }

  Discovery open(const std::string& preset) {
    Discovery found = discover_sensors(simulating(preset).sensors);
    prepare_sources(found, {});
    return found;
  }

  FakeClock clock;
};

void work_for(double seconds, const Discovery& discovery) {
  auto& simulator = dynamic_cast<Simulator&>(*discovery.sources.front());
  simulator.set_busy(true);
  discovery.clock->sleep(seconds);
  simulator.set_busy(false);
}

TEST_F(OnFakeClock, TheSamplerKeepsEachChannelsInterval) {
  const Discovery found = open("a100");
  Sampler sampler(found, false);
  sampler.end_edge();
  clock.sleep(600);
  const std::vector<RawSample> samples = sampler.take();
  const std::vector<Channel>& channels = found.sources.front()->channels;
  for (int channel = 0; channel < std::ssize(channels); ++channel)
    EXPECT_NEAR(std::ranges::count(samples, channel, &RawSample::channel), 600 / channels[channel].poll_s, 1.5);
}

TEST_F(OnFakeClock, LiveAndRecordedTotalsAgreeWithTheTruth) {
  for (const char* name : {"h100", "v100", "k20", "rapl"}) {
    const Discovery found = open(name);
    LiveView view(found, simulating(name));
    Recorder recorder(found, {"work"}, {});
    recorder.lead_in();
    view.update();
    const double before_j = view.devices().front().joules;
    recorder.work_starts(0);
    recorder.keep();
    for (int burst = 0; burst < 100; ++burst) {
      work_for(1.37, found);
      clock.sleep(1.63);
    }
    view.update();
    recorder.work_ended(0);
    recorder.finish();
    const Preset& preset = require_preset(name);
    const double true_j = 137 * preset.busy_w + 163 * preset.idle_w;
    EXPECT_NEAR(view.devices().front().joules - before_j, true_j, 0.01 * true_j) << name;
    EXPECT_NEAR(analyze_measurement(recorder.read(), {}).total.energy.value_or(Energy{}).joules, true_j, 0.01 * true_j)
        << name;
  }
}

/// Iterations of full load. With a rest, they keep step with the sensor.
class Iterations final : public Workload {
 public:
  Iterations(const Bench& bench, std::int64_t origin_ns, double busy_s, double rest_s)
      : found_(bench.discovery()), origin_ns_(origin_ns), busy_s_(busy_s), rest_s_(rest_s) {}

  WorkInterval work(const Goal& goal, int /*subject*/, int /*trial*/) override {
    WorkInterval stretch{{found_.clock->seconds_since(origin_ns_), 0}};
    do {
      work_for(busy_s_, found_);
      found_.clock->sleep(rest_s_);
      stretch.time.end = found_.clock->seconds_since(origin_ns_);
      stretch.done = {stretch.time.length(), stretch.iterations = ++stretch.repeats};
    } while (stretch.repeats < goal.repeats || !goal.is_met(stretch.done));
    return stretch;
  }

 private:
  const Discovery& found_;
  std::int64_t origin_ns_;
  double busy_s_;
  double rest_s_;
};

class BenchOnFakeClock : public OnFakeClock {
 protected:
  void SetUp() override { ::pthread_sigmask(SIG_SETMASK, nullptr, &mask_); }
  void TearDown() override { ::pthread_sigmask(SIG_SETMASK, &mask_, nullptr); }

  Benchmark bench(const std::string& preset, const Protocol& protocol, double busy_s, double rest_s) {
    Bench bench({.live = simulating(preset), .protocol = protocol}, {"work"}, [](const std::string&) {});
    const auto body = [&] {
      bench.discovery().sources.front()->command_ended();  // or its power would follow this process's use of the CPU
      const int subject =
          bench.add(std::make_shared<Iterations>(bench, bench.context().recorder.start_ns(), busy_s, rest_s));
      bench.warm_up({subject});
      bench.run_trials({subject});
    };
    return bench.conduct(body).benchmarks.at(0);
  }

 private:
  sigset_t mask_{};
};

TEST_F(BenchOnFakeClock, TenMinutesNeedNoWaiting) {
  const std::int64_t start_ns = clock.now_ns();
  const Benchmark found = bench("v100", {.trials = 10, .trial_s = 60}, 0.5, 0);
  EXPECT_GT(clock.seconds_since(start_ns), 600);
  EXPECT_EQ(found.trials.size(), 10U);
  ASSERT_TRUE(found.per_iteration);
  const double true_j = 0.5 * require_preset("v100").busy_w;
  EXPECT_NEAR(found.per_iteration->gross.joules, true_j, 0.005 * true_j);
}

TEST_F(BenchOnFakeClock, PhaseShiftsUndoWorkInStepWithAPartTimeSensor) {
  const Benchmark found = bench("period=100ms,window=25ms", {}, 0.05, 0.05);
  EXPECT_EQ(found.trials.front().phase_shifts, static_cast<int>(protocol::kPhaseShifts));
  ASSERT_TRUE(found.per_iteration);
  const Preset& preset = require_preset("a100");
  const double true_j = 0.05 * (preset.busy_w + preset.idle_w);
  EXPECT_NEAR(found.per_iteration->gross.joules, true_j, 0.03 * true_j);
}

}  // namespace
}  // namespace truewatt
