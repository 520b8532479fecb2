#include "estimate/budget.hpp"

#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {

namespace {

/// Nonlinearity is an error of calibration. Terms with no gain or offset ask for the sensor's own watts, and leave it
/// to the tolerance, but for a trace.
double nonlinearity_of(const ChannelRequest& request) {
  const SensorModel model = request.prior.expected();
  const bool in_own_watts = request.prior.source == ModelSource::kGiven && model.gain == 1 && model.offset_w == 0;
  if (request.rules.counter) return in_own_watts ? 0 : kEstimator.priors.counter_nonlinearity;
  return in_own_watts ? kEstimator.priors.own_scale_error : kEstimator.priors.power_nonlinearity;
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

void Spread::add(const Energy& energy, double weight) {
  const Reach reach = energy.reach();
  mean_j_ += weight * energy.joules;
  lowest_j_ = std::min(lowest_j_, energy.joules - reach.below_j);
  highest_j_ = std::max(highest_j_, energy.joules + reach.above_j);
}

void Spread::apply_to(Energy& energy) const {
  const Reach own = energy.reach();
  energy.joules = mean_j_;
  energy.budget.add(ErrorSource::kAlternativeModel, {std::max((mean_j_ - own.below_j) - lowest_j_, 0.0),
                                                     std::max(highest_j_ - (mean_j_ + own.above_j), 0.0)});
}

void span_alternative(Energy& energy, const Energy& alternative) {
  Spread spread;
  spread.add(energy, 1);
  spread.add(alternative, 0);
  spread.apply_to(energy);
}

}  // namespace truewatt
