#pragma once

#include <optional>

#include "estimate/inference/problem.hpp"

namespace truewatt {

/// Moves the problem's wander to the likeliest one, by steps of at most `first_step` in the logarithms.
/// Returns the surprise there, prior included.
double fit_hyperparameters(Problem& problem, double first_step = 1.5);

/// Readies a problem for its final fit: learns the wander on a sample, and finds where power moved more than that
/// allows. Returns the largest wander that the readings leave plausible, from which intervals should be drawn.
/// The search is shorter when it can start from the wander of an `earlier` stretch.
NoiseParameters prepare_fit(Problem& problem, const std::optional<NoiseParameters>& earlier);

}  // namespace truewatt
