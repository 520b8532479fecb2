#include "estimate/budget.hpp"

#include <cmath>

#include "core/base/statistics.hpp"
#include "estimate/trials.hpp"

namespace truewatt {

Energy budget_of(const Estimate& estimate, bool counter, Effort effort) {
  constexpr double kStudentOfLeastDraws = 2.03;  // the variance comes from 32 draws or more
  static const double kStudentOfFastDraws = student_t95(kEstimator.costs.fast_draws);
  Energy energy{estimate.joules, estimate.raw_j};
  ErrorBudget& budget = energy.budget;
  budget.add(ErrorSource::kPosterior,
             (effort == Effort::kFast ? kStudentOfFastDraws : kStudentOfLeastDraws) * std::sqrt(estimate.variance));

  // These three are independent of each other, but each is common to all readings. So their sum in quadrature is
  // shared out among them, and adds up linearly from there on.
  const auto& errors = estimate.model_errors;
  const double delay = std::max(square(errors[0]), square(errors[1]));
  const double width = std::max(square(errors[2]), square(errors[3]));
  const double nonlinear = square(
      estimate.joules * (counter ? kEstimator.priors.counter_nonlinearity : kEstimator.priors.power_nonlinearity));
  if (const double whole_j = std::sqrt(delay + width + nonlinear); whole_j != 0) {
    budget.add(ErrorSource::kDelay, delay / whole_j);
    budget.add(ErrorSource::kWidth, width / whole_j);
    budget.add(ErrorSource::kNonlinearity, nonlinear / whole_j);
  }
  budget.add_shift(ErrorSource::kEdgeLag, estimate.edge_lag_j);
  budget.add_shift(counter ? ErrorSource::kCounterStall : ErrorSource::kAliasing, estimate.missed_j);
  return energy;
}

void span_alternative(Energy& energy, const Energy& alternative) {
  const double apart_j = alternative.joules - energy.joules;
  const Reach own = energy.reach();
  const Reach other = alternative.reach();
  energy.budget.add(ErrorSource::kAlternativeModel, {std::max(other.below_j - apart_j - own.below_j, 0.0),
                                                     std::max(other.above_j + apart_j - own.above_j, 0.0)});
}

}  // namespace truewatt
