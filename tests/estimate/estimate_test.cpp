#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <random>

#include "core/data/power_curve.hpp"
#include "estimate/channel_estimate.hpp"
#include "estimate/sampling/period.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {
namespace {

/// Polls of a sensor whose k-th update, at 13 ms + k periods, shows k.
Samples numbered_updates(double period, double poll) {
  Samples polls;
  for (int i = 0; i < 2000; ++i) polls.push_back({i * poll, 100 + std::floor((i * poll - 0.013) / period)});
  return polls;
}

TEST(Ticks, AreFoundMoreExactlyThanAnyPollShows) {
  const Samples polls = numbered_updates(0.1012, 0.007);
  EXPECT_NEAR(find_period(polls).value_or(0), 0.1012, 1e-4);
  const Readings readings = recover_readings({polls}, 0.1012, false);
  ASSERT_EQ(readings.all.size(), 140U);
  for (const Reading& reading : readings.all) EXPECT_NEAR(reading.time, 0.013 + (reading.value - 100) * 0.1012, 7e-4);
}

TEST(Ticks, SlowPollsLeaveThePeriodUnknown) { EXPECT_FALSE(find_period(numbered_updates(0.1, 1.003))); }

TEST(Ticks, AWrongPeriodIsContradicted) {
  const SettledPeriod settled = settle_period(numbered_updates(0.02, 0.003), 0.1);
  EXPECT_TRUE(settled.contradicted);
  EXPECT_NEAR(settled.period_s, 0.02, 1e-4);
}

TEST(Counter, AWrapIsUndoneAndARestartIsABreak) {
  const PollRules rules{.counter = true, .wrap_j = 1000, .range = {.max_w = 500}};
  const CleanPolls clean = clean_polls({{0, 980}, {0.1, 990}, {0.2, 0}, {0.3, 10}, {0.4, 2}, {0.5, 12}}, rules);
  EXPECT_DOUBLE_EQ(clean.samples.back().value, 40);
  ASSERT_EQ(clean.breaks.size(), 1U);
  EXPECT_DOUBLE_EQ(clean.breaks[0].end, 0.4);
}

TEST(Counter, AStallThatCouldHideAWrapIsABreak) {
  const PollRules rules{.counter = true, .wrap_j = 1000, .range = {.max_w = 500}};
  EXPECT_EQ(clean_polls({{0, 0}, {1, 100}, {2, 200}, {3, 300}, {15, 500}}, rules).breaks.size(), 1U);
}

TEST(NaiveIntegral, IsTheTrapezoidAndStopsAtTheLastPoll) {
  const Samples polls{{0, 100}, {1, 200}, {3, 200}};
  NaiveIntegral sum(polls, false);
  EXPECT_DOUBLE_EQ(sum.until(9), 550);
  EXPECT_DOUBLE_EQ(sum.until(0.5), 62.5);
}

ChannelEstimate estimate(const PowerCurve& truth, const SensorModel& model, const Timeline& timeline,
                         MarkTiming marks = MarkTiming::kPrompt) {
  SensorView sensor(truth, model);
  Samples polls;
  double shown = 0;
  for (int i = 0, tick = -1; i < 1400; ++i) {
    const double time = i * 0.0073;
    if (const int now = static_cast<int>(time / model.period_s); now != std::exchange(tick, now))
      shown = sensor.reading(now * model.period_s);
    polls.push_back({time, shown});
  }
  ChannelRequest request{.marks = marks};
  request.prior.source = ModelSource::kGiven;
  request.prior.candidates = {model};
  request.queries.add(Interval{0, 10});
  return estimate_channel(MemorySeries(polls), timeline, request);
}

TEST(Estimate, UndoesEveryTermOfTheModelAtOnce) {
  PowerCurve truth;
  truth.step(0, 50);
  truth.step(2.03, 250);
  truth.step(2.41, 50);
  const Timeline timeline = build_timeline({{{2.03, 2.41}}}, 1, {0, 10}, std::nullopt);
  const Energy burst =
      estimate(truth, {0.05, 0.2, 0.1, 0.03, 0.9, -4}, timeline).of_query[Timeline::inclusive_query(0)];
  EXPECT_NEAR(burst.joules, 95, 0.5);
  EXPECT_LT(burst.raw_j, 60);
}

TEST(Estimate, PlacesWorkThatOutlastsItsLaunching) {
  PowerCurve truth;
  truth.step(0, 80);
  std::vector<Region> marks;
  std::array<double, 2> true_j{};
  std::mt19937 random(1);
  for (double device = 0.5; device < 9;) {
    double host = device += std::uniform_real_distribution(0.02, 0.06)(random);
    for (const int name : {0, 1}) {
      const double watts = name == 0 ? 600 : 250;
      const double seconds = (name == 0 ? 0.08 : 0.02) * std::uniform_real_distribution(0.9, 1.1)(random);
      marks.push_back({{host, host + 0.8 * seconds}, name});
      host = marks.back().time.end;
      truth.step(device, watts);
      device += seconds;
      true_j.at(name) += watts * seconds;
    }
    truth.step(device, 80);
  }
  const ChannelEstimate found = estimate(truth, {.period_s = 0.1, .window_s = 0.025},
                                         build_timeline(marks, 2, {0, 10}, std::nullopt), MarkTiming::kQueued);
  EXPECT_NEAR(found.stretch, 0.25, 0.03);
  EXPECT_NEAR(found.of_query[Timeline::inclusive_query(0)].joules, true_j[0], 0.03 * true_j[0]);
  EXPECT_NEAR(found.of_query[Timeline::inclusive_query(1)].joules, true_j[1], 0.15 * true_j[1]);
}

TEST(Attribution, SelfEnergiesAndOutsideAddUpForAnyRegions) {
  PowerCurve truth;
  truth.step(0, 100);
  EXPECT_TRUE(rc::check([&] {
    constexpr int kNames = 4;
    std::vector<Region> regions(*rc::gen::inRange(1, 12));
    for (Region& region : regions) {
      const int start = *rc::gen::resize(100, rc::gen::inRange(0, 10));
      const int end = *rc::gen::resize(100, rc::gen::inRange(start, 11));
      region = {{1.0 * start, 1.0 * end}, *rc::gen::resize(100, rc::gen::inRange(0, kNames))};
    }
    const Timeline timeline = build_timeline(regions, kNames, {0, 10}, std::nullopt);
    const ChannelEstimate found = estimate(truth, {.period_s = 0.25, .window_s = 0.25}, timeline);
    double sum = found.of_query[Timeline::kOutsideQuery].joules;
    for (int name = 0; name < kNames; ++name) {
      int seconds = 0;
      for (int at = 0; at < 10; ++at) {
        seconds +=
            std::ranges::any_of(regions, [&](auto& r) { return r.name == name && r.time.contains(at + 0.5); }) ? 1 : 0;
      }
      RC_ASSERT(std::abs(found.of_query[Timeline::inclusive_query(name)].joules - 100 * seconds) < 1e-3);
      sum += found.of_query[timeline.self_query(name)].joules;
    }
    RC_ASSERT(std::abs(sum - found.of_window[0].joules) < 1e-6);
  }));
}

}  // namespace
}  // namespace truewatt
