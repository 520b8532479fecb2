#include "report/top/top_screen.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/base/text.hpp"
#include "report/plot/text_chart.hpp"

namespace truewatt {
namespace {

/// GPUs that draw 300 W, of which 100 W is idle, and that two processes share three to one.
std::vector<LiveDevice> shared_gpus_at(double seconds, std::size_t count) {
  std::vector<LiveDevice> devices;
  for (int i = 0; i < static_cast<int>(count); ++i) {
    devices.push_back(
        {.device = {fmt::format("gpu{}", i), DeviceKind::kGpu, "\u663e\u5361 H100"},
         .in_total = true,
         .joules = 300 * seconds,
         .has_energy = true,
         .watts = 300,
         .status = {{Quantity::kPowerLimit, 700}, {Quantity::kUtilization, 80}, {Quantity::kMemoryUsed, 9}},
         .processes = {{.process = 100 + i, .memory_mib = 1, .share = 0.75},
                       {.process = 200 + i, .memory_mib = 8, .share = 0.25}},
         .has_work = true,
         .idle_w = 100,
         .idle_j = 100 * seconds});
  }
  return devices;
}

ProcessDetails details_of_a_trainer(int /*process*/) { return {"ada", "python train.py\x1b[2J", 512, 1}; }

TopState top_after(int seconds, std::size_t devices) {
  TopState state(shared_gpus_at(0, devices), 1, false);
  for (int now = 1; now <= seconds; ++now) state.update(shared_gpus_at(now, devices), now, details_of_a_trainer);
  return state;
}

TEST(TopScreen, FitsEveryTerminal) {
  for (const std::size_t devices : {1, 3, 8, 40}) {
    const TopState state = top_after(20, devices);
    for (const std::size_t width : {0, 1, 37, 38, 41, 64, 79, 119, 239}) {
      for (const std::size_t height : {1, 2, 3, 4, 6, 9, 12, 16, 24, 36, 70}) {
        const std::vector<std::string> lines = render_top(state, {}, width, height, {});
        ASSERT_LE(lines.size(), height);
        for (const std::string& line : lines) {
          ASSERT_LE(columns_of(line), width) << line;
          ASSERT_FALSE(contains(line, "\x1b"));
        }
      }
    }
  }
}

TEST(TopScreen, AChartFillsTheRoomThatIsLeft) {
  const std::vector<std::string> lines = render_top(top_after(20, 1), {}, 119, 36, {});
  EXPECT_EQ(lines.size(), 36U);
  EXPECT_EQ(std::ranges::count_if(lines, [](auto& line) { return trim(line).empty(); }), 0);
  const auto line = std::ranges::find_if(lines, [](auto& one) { return contains(one, "300 W \u2524"); });
  ASSERT_NE(line, lines.end());
  EXPECT_TRUE(line->ends_with(" " + join(std::vector<std::string>(20, "\u2500"), ""))) << *line;
}

TEST(TopScreen, ProcessesShareTheEnergyAboveIdle) {
  const TopState state = top_after(10, 1);
  EXPECT_DOUBLE_EQ(state.processes.at(0).watts, 150);
  EXPECT_DOUBLE_EQ(state.processes.at(0).joules, 1500);
  EXPECT_DOUBLE_EQ(state.processes.at(1).joules, 500);
}

TEST(TopScreen, ACountersCorrectionIsNoSpike) {
  TopState state = top_after(2, 1);
  state.update(shared_gpus_at(4, 1), 3, details_of_a_trainer);
  EXPECT_EQ(state.history[0].back().watts, 300);
  EXPECT_DOUBLE_EQ(state.processes.at(0).watts, 150);
}

TEST(TopScreen, KeysChooseTheDeviceAndTheOrder) {
  const TopState state = top_after(2, 2);
  TopView view;
  for (const char* key : {"d", "d", "s", "s"}) view.press(key, 2, 4);
  const std::string screen = join(render_top(state, view, 100, 30, {}), "\n");
  EXPECT_FALSE(contains(screen, "gpu0"));
  EXPECT_LT(screen.find("201  ada"), screen.find("101  ada"));
  EXPECT_TRUE(contains(screen, "101  ada"));
}

TEST(TopScreen, HistoryKeepsTimeAndHasGapsWhereNothingWasRead) {
  TopState state = top_after(2, 1);
  state.update(shared_gpus_at(7.5, 1), 7.5, details_of_a_trainer);
  EXPECT_EQ(state.history[0].size(), 7U);
  EXPECT_FALSE(state.history[0][3].watts);
  EXPECT_EQ(state.history[0].back().watts, 300);
  std::vector<LiveDevice> silent = shared_gpus_at(7.5, 1);
  silent[0].watts.reset();
  state.update(silent, 8, details_of_a_trainer);
  EXPECT_FALSE(state.history[0].back().watts);
  EXPECT_TRUE(render_top(state, {}, 80, 24, {}).front().starts_with("total n/a"));
}

}  // namespace
}  // namespace truewatt
