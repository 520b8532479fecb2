#include "report/text/terminal.hpp"

#include <gtest/gtest.h>

namespace truewatt {
namespace {

std::string shown(const Energy& energy) { return EnergyFormat(energy.high_j()).with_interval(energy); }

TEST(EnergyFormat, ShowsNoMoreDigitsThanTheIntervalSupports) {
  EXPECT_EQ(shown({412.3456, 6.123}), "412.3 \u00b1 6.1 J");
  EXPECT_EQ(shown({1758.2, 493}), "1760 \u00b1 490 J");
  EXPECT_EQ(shown({36746.04, 36.7}), "36.746 \u00b1 0.037 kJ");
  EXPECT_EQ(shown({0.01234, 0.0021}), "12.3 \u00b1 2.1 mJ");
}

TEST(EnergyFormat, ShowsBothSidesOfALopsidedInterval) {
  EXPECT_EQ(shown({.joules = 727.2, .independent_j = 3, .below_j = 16}), "727 +3/-19 J");
}

}  // namespace
}  // namespace truewatt
