#include "estimate/trials.hpp"

#include <gtest/gtest.h>

#include <random>

namespace truewatt {
namespace {

Energy with_error(double joules, ErrorSource source, double size_j) {
  Energy energy{joules};
  energy.budget.add(source, size_j);
  return energy;
}

/// The share of 2,000 pairs of 6 trials with 1% noise that get this verdict.
double share_called(Change verdict, double ratio) {
  constexpr int kPairs = 2000;
  std::mt19937 random(5);
  const auto side = [&](double joules) {
    std::vector<Energy> trials(6);
    for (Energy& trial : trials)
      trial = with_error(std::normal_distribution(joules, joules / 100)(random), ErrorSource::kDelay, joules / 50);
    return Arm{energy_per_unit(trials, std::vector(6, 1.0)), 6, 0.05};
  };
  int called = 0;
  for (int pair = 0; pair < kPairs; ++pair) {
    Comparison comparison;
    const Arm a = side(100);
    welch_ratio_interval(a, side(100 * ratio), true, comparison);
    called += comparison.verdict == verdict ? 1 : 0;
  }
  testing::Test::RecordProperty(std::string(name_of(verdict)), std::to_string(called));
  return static_cast<double>(called) / kPairs;
}

TEST(Trials, IdenticalWorkIsSeldomCalledDifferent) { EXPECT_GE(share_called(Change::kCannotTell, 1), 0.93); }

TEST(Trials, ThreePercentIsFound) {
  EXPECT_GE(share_called(Change::kMore, 1.03), 0.9);
  EXPECT_GE(share_called(Change::kLess, 0.97), 0.9);
}

TEST(Trials, CalibrationCancelsOnOneDeviceOnly) {
  Comparison comparison;
  const Arm a{with_error(100, ErrorSource::kPosterior, 0.5), 4, 0.05};
  const Arm b{with_error(103, ErrorSource::kPosterior, 0.5), 4, 0.05};
  welch_ratio_interval(a, b, true, comparison);
  EXPECT_EQ(comparison.verdict, Change::kMore);
  welch_ratio_interval(a, b, false, comparison);
  EXPECT_EQ(comparison.verdict, Change::kCannotTell);
}

TEST(Trials, ASlowRiseIsNotTakenForLevel) {
  Samples temperatures;
  double warm_at = 0;
  for (int second = 0; second < 200 && warm_at == 0; ++second) {
    temperatures.push_back({1.0 * second, std::round(75 - 40 * std::exp(-second / 20.0))});
    if (has_levelled_off(temperatures, {0, 1.0 * second})) warm_at = second;
  }
  EXPECT_GE(temperatures.back().value, 74);
  EXPECT_GT(warm_at, 0);
}

}  // namespace
}  // namespace truewatt
