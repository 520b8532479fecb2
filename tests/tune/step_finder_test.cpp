#include "tune/step_finder.hpp"

#include <gtest/gtest.h>

#include "tune/clean_power.hpp"
#include "tune/live/server_pace.hpp"

namespace truewatt {
namespace {

struct Marked {
  std::string name;
  Interval time;
};

/// The names of the steps in the last of ten rounds of these regions.
std::vector<std::string> steps_among(const std::vector<Marked>& round, const std::string& wanted = "") {
  StepFinder progress(wanted, 0.4);
  std::vector<std::string> names;
  for (int turn = 0; turn < 10; ++turn) {
    names.clear();
    for (const auto& [name, time] : round) {
      if (const auto step = progress.take(name, time.moved(turn * round.back().time.end)))
        names.push_back(progress.name_of(step->name));
    }
  }
  return names;
}

std::vector<Marked> repeated(const std::string& name, int count, double from, double length) {
  std::vector<Marked> all;
  for (int i = 0; i < count; ++i) all.push_back({name, {from + i * length, from + (i + 1) * length}});
  return all;
}

using Words = std::vector<std::string>;

TEST(StepFinder, ALongCheckpointHidesNoSteps) {
  std::vector<Marked> round = repeated("step", 20, 0, 0.3);
  round.push_back({"checkpoint", {6, 10}});
  Words wanted(20, "step");
  wanted.emplace_back("checkpoint");
  EXPECT_EQ(steps_among(round), wanted);
}

TEST(StepFinder, TheStepAroundItsPartsCountsOnce) {
  const std::vector<Marked> round{{"forward", {0, 0.02}}, {"backward", {0.02, 0.05}}, {"step", {0, 0.06}}};
  EXPECT_EQ(steps_among(round), Words{"step"});
  EXPECT_EQ(steps_among(round, "backward"), Words{"backward"});
  EXPECT_EQ(steps_among({round[0], round[1]}).size(), 1U);
}

TEST(StepFinder, AnEpochIsNoStepAndALayerIsNone) {
  std::vector<Marked> epoch = repeated("work", 100, 0, 0.02);
  epoch.push_back({"epoch", {0, 2}});
  EXPECT_EQ(steps_among(epoch), Words(100, "work"));
  std::vector<Marked> step = repeated("layer", 24, 0, 0.01);
  step.push_back({"train_step", {0, 1}});
  EXPECT_EQ(steps_among(step), Words{"train_step"});
}

TEST(StepFinder, RanksThatMarkOneStepCountOnce) {
  EXPECT_EQ(steps_among({{"step", {0, 0.015}}, {"step", {0.001, 0.019}}, {"step", {0, 0.02}}}), Words{"step"});
}

TEST(StepFinder, LongRegionsInTurnAreStepsOfTheirOwn) {
  EXPECT_EQ(steps_among({{"compute", {0, 1}}, {"log", {1, 1.01}}, {"memory", {1.01, 2}}}),
            (Words{"compute", "memory"}));
}

TEST(CleanPower, ReadingsThatSawTheTimeBeforeAreLeftOut) {
  CleanPower power({.period_s = 0.1, .window_s = 1}, false, 0.02);
  // A 1 s mean of a fall from 400 W to 200 W at time 0.
  for (int poll = 0; poll < 100; ++poll)
    power.add({poll * 0.02, 400 - 200 * std::min(std::floor(poll / 5.0) / 10, 1.0)});
  EXPECT_FALSE(power.watts({0, 1}));
  EXPECT_NEAR(power.watts({0, 1.5}).value_or(0), 200, 1e-9);
}

TEST(CleanPower, ACounterMayWrap) {
  CleanPower power({.period_s = 0.001}, true, 0.01, 50);
  for (int poll = 0; poll < 100; ++poll) power.add({poll * 0.01, std::fmod(poll * 1.5, 50)});
  EXPECT_NEAR(power.watts({0, 1}).value_or(0), 150, 1e-6);
}

TEST(ServerPace, LateTokensAndAGrowingQueueRaiseTheAlarm) {
  ServerPace server({.per_token_s = 0.05});
  const auto news = [&](double within, double waiting) {
    return server.news_of({.counted = {{}, {.output = 1000}},
                           .per_token = {20, 1000, {{0.05, within}, {0.075, 1000}}},
                           .waiting = waiting},
                          0);
  };
  EXPECT_TRUE(news(1000, 0).must_wait);
  for (int i = 0; i < 100; ++i) news(1000, 0);
  EXPECT_FALSE(news(1000, 0).must_wait);
  EXPECT_EQ(news(1000, 0).steps.front().pace_s, 0.02);
  EXPECT_FALSE(news(995, 1).is_late);
  EXPECT_TRUE(news(1000, 5).is_late);
  EXPECT_TRUE(news(950, 0).is_late);
}

}  // namespace
}  // namespace truewatt
