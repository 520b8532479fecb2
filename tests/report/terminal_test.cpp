#include "report/text/terminal.hpp"

#include <gtest/gtest.h>

namespace truewatt {
namespace {

std::string shown(const Energy& energy) { return EnergyFormat(energy.high_j()).with_interval(energy); }

TEST(EnergyFormat, ShowsNoMoreDigitsThanTheIntervalSupports) {
  EXPECT_EQ(shown(Energy::within(412.3456, {6.123, 6.123})), "412.3 \u00b1 6.1 J");
  EXPECT_EQ(shown(Energy::within(1758.2, {493, 493})), "1760 \u00b1 490 J");
  EXPECT_EQ(shown(Energy::within(36746.04, {36.7, 36.7})), "36.746 \u00b1 0.037 kJ");
  EXPECT_EQ(shown(Energy::within(0.01234, {0.0021, 0.0021})), "12.3 \u00b1 2.1 mJ");
}

TEST(EnergyFormat, ShowsBothSidesOfALopsidedInterval) {
  EXPECT_EQ(shown(Energy::within(727.2, {19, 3})), "727 +3/-19 J");
}

TEST(EnergyFormat, EndsTheIntervalWhereJsonDoes) {
  Energy part = Energy::within(100, {80, 900});
  part.ceiling_j = 120;
  EXPECT_EQ(shown(part), "100 +20/-80 J");
}

}  // namespace
}  // namespace truewatt
