#include <gtest/gtest.h>

#include "core/results/energy.hpp"

namespace truewatt {
namespace {

Energy hundred(double posterior_j, double delay_j) {
  Energy energy{100};
  energy.budget.add(ErrorSource::kPosterior, posterior_j);
  energy.budget.add(ErrorSource::kDelay, delay_j);
  return energy;
}

TEST(ErrorBudget, IndependentErrorsAddInQuadratureSharedOnesLinearlyAndBoundsOutside) {
  Energy sum = hundred(3, 5) += hundred(4, 7);
  EXPECT_DOUBLE_EQ(sum.low_j(), 187);
  EXPECT_EQ(sum.budget.largest(), ErrorSource::kDelay);
  EXPECT_TRUE(sum.resolved());
  sum.budget.add_shift(ErrorSource::kAliasing, 28);
  EXPECT_DOUBLE_EQ(sum.low_j(), 187);
  EXPECT_DOUBLE_EQ(sum.high_j(), 241);
  EXPECT_EQ(sum.budget.largest(), ErrorSource::kAliasing);
  EXPECT_FALSE(sum.resolved());
}

TEST(ErrorBudget, ANegativeFactorTurnsTheBoundsRound) {
  Energy energy{10};
  energy.budget.add_shift(ErrorSource::kEdgeLag, 1);
  const Energy turned = energy.scaled(-2);
  EXPECT_EQ(turned.reach().below_j, 2);
  EXPECT_EQ(turned.reach().above_j, 0);
  EXPECT_EQ(turned.budget.terms().at(0).reach.below_j, 2);
}

TEST(ErrorBudget, RaisingAddsOnlyWhatIsLacking) {
  Energy energy = hundred(3, 0);
  energy.budget.raise_to(ErrorSource::kTrialSpread, {2, 2});
  EXPECT_EQ(energy.budget.terms().size(), 1U);
  energy.budget.raise_to(ErrorSource::kTrialSpread, {5, 5});
  EXPECT_DOUBLE_EQ(energy.budget.terms().at(1).reach.above_j, 4);
  EXPECT_DOUBLE_EQ(energy.high_j(), 105);
}

TEST(ErrorBudget, TheTermsOfEverySourceAccountForTheWholeInterval) {
  ErrorBudget budget;
  for (int i = 0; i <= static_cast<int>(ErrorSource::kUnreadTime); ++i) {
    const auto source = static_cast<ErrorSource>(i);
    EXPECT_EQ(error_source_named(info_of(source).name), source);
    const double before_j = combine(budget.sums()).above_j;
    budget.add(source, i + 1.0);
    EXPECT_NEAR(combine(budget.sums_without(source)).above_j, before_j, 1e-9);
    EXPECT_GT(combine(budget.sums()).above_j, before_j);
  }
}

}  // namespace
}  // namespace truewatt
