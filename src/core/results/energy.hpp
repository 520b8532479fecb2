#pragma once

#include <algorithm>
#include <cmath>

#include "core/results/error_budget.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

/// An estimate with its uncertainty.
struct Energy {
  static constexpr double kResolvedReach = 0.2;

  double joules = 0;
  double raw_j = 0;  ///< what adding up the readings gives
  ErrorBudget budget;
  double ceiling_j = kForever;  ///< the most that it can be, as part of a whole

  /// Of a figure whose interval alone is known.
  static Energy within(double joules, Reach reach, double raw_j = 0) {
    return {joules, raw_j, ErrorBudget({.below_j = reach.below_j, .above_j = reach.above_j})};
  }

  [[nodiscard]] Reach reach() const { return combine(budget.sums()); }
  // Noise can push the estimate of a very short stretch below zero, which no device can do.
  [[nodiscard]] double best_j() const { return std::max(joules, 0.0); }
  [[nodiscard]] double low_j() const { return std::max(joules - reach().below_j, 0.0); }
  [[nodiscard]] double high_j() const { return std::min(best_j() + reach().above_j, std::max(ceiling_j, best_j())); }
  [[nodiscard]] double max_deviation_j() const { return reach().longer_j(); }
  /// The part of the interval that more trials would shrink.
  [[nodiscard]] double independent_j() const { return budget.sums().independent_j; }
  [[nodiscard]] bool resolved() const { return max_deviation_j() <= kResolvedReach * best_j(); }

  Energy& operator+=(const Energy& other) {
    joules += other.joules;
    raw_j += other.raw_j;
    budget += other.budget;
    ceiling_j = kForever;
    return *this;
  }
  [[nodiscard]] Energy scaled(double factor) const {
    return {joules * factor, raw_j * factor, budget.scaled(factor), factor > 0 ? ceiling_j * factor : kForever};
  }
  [[nodiscard]] Energy without_sources() const { return {joules, raw_j, ErrorBudget(budget.sums())}; }
};

/// The interval of a part's share. Errors that it has in common with the whole cancel, so this errs on the wide side.
inline Interval share_range(const Energy& part, const Energy& whole) {
  const double share = std::min(part.joules / whole.joules, 1.0);
  const auto reach = [&](double own_j, double whole_j) { return std::hypot(own_j, share * whole_j) / whole.joules; };
  return {std::max(share - reach(part.reach().below_j, whole.reach().above_j), 0.0),
          std::min(share + reach(part.reach().above_j, whole.reach().below_j), 1.0)};
}

}  // namespace truewatt
