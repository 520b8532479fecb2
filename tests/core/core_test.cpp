#include <gtest/gtest.h>

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/data/power_curve.hpp"
#include "core/results/energy.hpp"
#include "core/sensor/presets.hpp"
#include "core/time/clock_text.hpp"

namespace truewatt {
namespace {

PowerCurve step_at_one_second() {
  PowerCurve curve;
  curve.step(0, 100);
  curve.step(1, 300);
  return curve;
}

TEST(SensorView, WindowAveragesAndDelayShifts) {
  const PowerCurve curve = step_at_one_second();
  EXPECT_NEAR(SensorView(curve, {.window_s = 0.4, .delay_s = 0.1}).reading(1.2), 150, 1e-9);
  EXPECT_NEAR(SensorView(curve, {.window_s = 0.4, .gain = 0.5, .offset_w = -2}).reading(2), 148, 1e-9);
}

TEST(SensorView, LagApproachesExponentially) {
  const PowerCurve curve = step_at_one_second();
  EXPECT_NEAR(SensorView(curve, {.lag_s = 0.5}).reading(1.5), 300 - 200 / std::exp(1), 1e-9);
  EXPECT_NEAR(SensorView(curve, {.window_s = 1, .lag_s = 1}).reading(2), 100 + 200 / std::exp(1), 1e-9);
  EXPECT_NEAR(SensorView(curve, {}).count(2), 400, 1e-9);
}

TEST(ModelTerms, ReadBackWhatTheyWrite) {
  const std::string terms = "period=100ms,window=25ms,delay=-1ms,gain=0.95,offset=-1.3W";
  EXPECT_EQ(format_model_terms(parse_model_terms(terms).candidates.at(0)), terms);
  for (const char* wrong : {"period=100", "period=1W", "lag=nan", "gain=0", "speed=1s", "lag=1s,lag=2s"}) {
    EXPECT_THROW(parse_model_terms(wrong), UsageError) << wrong;
  }
}

TEST(Presets, FollowProductArchitectureAndDriver) {
  const auto name = [](const char* product, const char* architecture, const char* driver) {
    const Preset* preset = nvidia_preset(product, architecture, driver);
    return preset == nullptr ? "" : preset->names.front();
  };
  EXPECT_EQ(name("NVIDIA A100-SXM4-80GB", "ampere", "530.30"), "a100");
  EXPECT_EQ(name("NVIDIA RTX A1000", "ampere", "550.54"), "ampere");
  EXPECT_EQ(name("NVIDIA A40", "", "530.30"), "ampere-530");
  EXPECT_EQ(name("NVIDIA GH200 480GB", "hopper", ""), "gh200");
  EXPECT_EQ(name("NVIDIA B200", "blackwell", ""), "");
}

TEST(Presets, NeverHoldOneCardsCalibration) {
  for (const Preset& preset : presets()) {
    for (const SensorModel& model : preset.prior_for(Quantity::kPower).candidates) {
      EXPECT_TRUE(model.gain == 1 && model.offset_w == 0) << preset.names.front();
    }
  }
}

TEST(TimeAxis, KeepsMicrosecondsAcrossMidnightAndZones) {
  const TimeAxis axis = TimeAxis::starting_at(read_stamp("2024/02/28 23:59:59.5").value(), std::nullopt);
  EXPECT_NEAR(axis.parse("2024-02-29T01:00:00.000001+01:00").value(), 0.500001, 1e-9);
  EXPECT_NEAR(axis.parse("00:00:01").value(), 1.5, 1e-9);
  EXPECT_FALSE(axis.parse("2023/02/29 00:00:00"));
  EXPECT_EQ(axis.format(1), "2024/02/29 00:00:00.500");
  EXPECT_NEAR(TimeAxis::starting_at({.whole_s = 1.7e12}, std::nullopt).parse("1700000000250").value(), 0.25, 1e-6);
}

TEST(Text, PrintableKeepsLettersAndEscapesControls) {
  EXPECT_EQ(printable("gr\u00fc\u00df\x1b[2J\xff"), "gr\u00fc\u00df\\x1b[2J\\xff");
}

}  // namespace
}  // namespace truewatt
