#include "estimate/budget.hpp"

#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {

namespace {

/// Nonlinearity is an error of calibration. Terms with no gain or offset ask for the sensor's own watts, and leave it
/// to the tolerance.
double nonlinearity_of(const ChannelRequest& request) {
  const SensorModel model = request.prior.expected();
  if (request.prior.source == ModelSource::kGiven && model.gain == 1 && model.offset_w == 0) return 0;
  return request.rules.counter ? kEstimator.priors.counter_nonlinearity : kEstimator.priors.power_nonlinearity;
}

}  // namespace

Energy budget_of(const Estimate& estimate, const ChannelRequest& request) {
  Energy energy{estimate.joules, estimate.raw_j};
  ErrorBudget& budget = energy.budget;
  budget.add(ErrorSource::kPosterior, kZ95 * std::sqrt(estimate.variance));

  // These three are independent of each other, but each is common to all readings. So their sum in quadrature is
  // shared out among them, and adds up linearly from there on.
  const auto& errors = estimate.model_errors;
  const double delay = std::max(square(errors[0]), square(errors[1]));
  const double width = std::max(square(errors[2]), square(errors[3]));
  const double nonlinear = square(estimate.joules * nonlinearity_of(request));
  if (const double whole_j = std::sqrt(delay + width + nonlinear); whole_j != 0) {
    budget.add(ErrorSource::kDelay, delay / whole_j);
    budget.add(ErrorSource::kWidth, width / whole_j);
    budget.add(ErrorSource::kNonlinearity, nonlinear / whole_j);
  }
  budget.add_shift(ErrorSource::kEdgeLag, estimate.edge_lag_j);
  budget.add_shift(request.rules.counter ? ErrorSource::kCounterStall : ErrorSource::kAliasing, estimate.missed_j);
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
