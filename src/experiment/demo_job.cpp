#include "experiment/demo_job.hpp"

#include <random>

#include "analysis/for_plot.hpp"
#include "analysis/measurement_analysis.hpp"
#include "platform/fake_clock.hpp"
#include "sensors/discover.hpp"
#include "sensors/simulator.hpp"

namespace truewatt {
namespace {

struct DemoPhase {
  const char* name;
  Interval seconds;  ///< the shortest and the longest call
  double load;       ///< from 0 at idle to 1 at full power
};

constexpr auto kDemoPhases = std::to_array<DemoPhase>({{"load data", {0.04, 0.16}, 0.06},
                                                       {"forward", {0.04, 0.07}, 0.78},
                                                       {"backward", {0.07, 0.13}, 0.95},
                                                       {"optimizer", {0.03, 0.05}, 0.4}});
constexpr int kDemoSteps = 200;
/// No two calls draw quite the same.
constexpr Interval kDemoLoadSpread{-0.02, 0.02};

}  // namespace

DemoResult run_demo_job(const DemoPlan& plan) {
  // The generator's own numbers are the same everywhere, unlike those of the standard distributions.
  std::mt19937 random(plan.seed);
  const auto one_of = [&](Interval range) {
    return range.start + range.length() * static_cast<double>(random()) / static_cast<double>(std::mt19937::max());
  };
  FakeClock clock;
  clock.sleep(one_of({0, 1}));  // the sensor's phase and noise follow from when it is opened
  Discovery discovery = discover_sensors({.simulate = plan.preset, .clock = &clock});
  prepare_sources(discovery, std::nullopt);
  auto& simulator = dynamic_cast<Simulator&>(*discovery.sources.front());
  DemoResult demo{.sensor = simulator.channels.front().model.candidates.front()};

  Recorder recorder(discovery, {"truewatt", "demo"}, plan.record);
  std::vector<int> names;
  for (const DemoPhase& phase : kDemoPhases)
    names.push_back(recorder.writer().region_name(phase.name, Timing::kSynced));
  recorder.lead_in();
  recorder.work_starts(0);
  recorder.keep();
  for (int step = 0; step < kDemoSteps; ++step) {
    for (std::size_t i = 0; i < kDemoPhases.size(); ++i) {
      const DemoPhase& phase = kDemoPhases.at(i);
      const std::int64_t start_ns = clock.now_ns();
      const double watts = simulator.set_load(phase.load + one_of(kDemoLoadSpread));
      demo.true_power.step(recorder.now(), watts);
      clock.sleep(one_of(phase.seconds));
      demo.true_j[phase.name] += watts * clock.seconds_since(start_ns);
      recorder.writer().note_regions({{names[i], start_ns, clock.now_ns()}});
    }
  }
  simulator.set_load(0);
  recorder.work_ended(0);
  recorder.finish();
  if (const auto& failure = recorder.writer().file().misplacement()) throw Error(*failure);
  demo.result = analyze_measurement(recorder.read(), for_plot({}));
  return demo;
}

}  // namespace truewatt
