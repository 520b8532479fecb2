#pragma once

#include <cstddef>

#include "estimate/inference/matrix.hpp"
#include "estimate/inference/problem.hpp"
#include "estimate/inference/smoother.hpp"
#include "estimate/model/sensor_model_estimate.hpp"

namespace truewatt {

constexpr std::size_t kEstimateColumn = 0;
constexpr std::size_t kFirstModelColumn = 1;
constexpr std::size_t kFirstErrorColumn = 5;

/// The fitted power, and cases of how it could be off, as columns of levels and process noise.
///
/// The fit is linear in the readings. So a wrong model's effect is the fit of the readings' change under that model,
/// and a draw of the fit's error is the fit of simulated readings less the simulated power behind them
/// (the simulation smoother of Durbin and Koopman, 2002).
struct Posterior {
  Variances fitted;
  Variances drawn;  ///< what the error columns were drawn from
  Matrix levels;
  PowerCurve unexplained;  ///< what the readings saw beyond the fit
  Disturbances disturbances{0, 0};
};

/// With Effort::kFast the errors are only roughly known, which will do where many devices' are added up.
Posterior find_posterior(const Problem& problem, const NoiseParameters& for_draws, const SensorModelEstimate& sensor,
                         Effort effort);

}  // namespace truewatt
