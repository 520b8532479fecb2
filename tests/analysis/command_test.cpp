#include <gtest/gtest.h>

#include <random>

#include "analysis/measurement_analysis.hpp"
#include "core/sensor/presets.hpp"

namespace truewatt {
namespace {

constexpr double kIdleW = 25;
constexpr double kBurstJ = 0.3;
constexpr double kCommandS = 0.5;

/// A command that does all its work in its first moment, through a mean over 100 ms that ticks at `phase_s`.
Measurement brief_burst(double phase_s, std::mt19937& random) {
  Samples polls;
  for (int tick = -3; tick < 7; ++tick) {
    const double end_s = phase_s + 0.1 * tick;
    const double watts = kIdleW + (tick == 0 ? kBurstJ / 0.1 : 0) + std::normal_distribution(0.0, 0.2)(random);
    for (int poll = 0; poll < 20; ++poll) {
      if (const double time = end_s + 0.002 + 0.005 * poll; time > -0.125) polls.push_back({time, watts});
    }
  }
  const Channel channel{.id = "gpu0/power",
                        .device = "gpu0",
                        .quantity = Quantity::kDefaultPower,
                        .model = require_preset("turing").prior_for(Quantity::kDefaultPower)};
  return {.devices = {{"gpu0", DeviceKind::kGpu}},
          .tracks = {{channel, std::make_shared<MemorySeries>(std::move(polls))}},
          .command = CommandRun{{"burst"}, {0, kCommandS}, 0}};
}

TEST(Command, ItsFirstBurstIsNotTakenForIdlePower) {
  std::mt19937 random(1);
  constexpr int kRuns = 20;
  int totals_held = 0;
  int marginals_held = 0;
  for (int run = 0; run < kRuns; ++run) {
    const Result result = analyze_measurement(brief_burst(0.1 * (run + 0.5) / kRuns, random), {});
    const auto holds = [](const Energy& energy, double joules) {
      return energy.low_j() <= joules && joules <= energy.joules + energy.reach().above_j ? 1 : 0;
    };
    totals_held += holds(result.total.energy.value_or(Energy{}), kIdleW * kCommandS + kBurstJ);
    marginals_held += holds(result.above_idle.value_or(AboveIdle{}).marginal, kBurstJ);
  }
  EXPECT_GE(totals_held, kRuns - 2);
  EXPECT_GE(marginals_held, kRuns - 2);
}

}  // namespace
}  // namespace truewatt
