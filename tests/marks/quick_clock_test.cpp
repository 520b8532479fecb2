#include "marks/quick_clock.hpp"

#include <gtest/gtest.h>

namespace truewatt::marks {
namespace {

TEST(QuickClock, StaysWithinAMicrosecondOfTheClockAndNeverGoesBack) {
  if (!QuickClock::is_possible()) GTEST_SKIP() << "this processor's ticks are not steady";
  QuickClock quick;
  std::int64_t last = 0;
  for (int i = 0; i < 300'000; ++i) {
    const std::int64_t before = clock_ns();
    const std::int64_t time = quick.now_ns();
    ASSERT_GE(time, std::max(before - 1000, last));
    ASSERT_LE(time, clock_ns() + 1000);
    last = time;
  }
}

}  // namespace
}  // namespace truewatt::marks
