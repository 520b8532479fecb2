#pragma once

#include <optional>

#include "estimate/inference/problem.hpp"

namespace truewatt {

/// Where the labels change most, or else where the readings move most; about `count` readings long.
Interval most_informative_stretch(const Readings& readings, const Timeline& timeline, std::size_t count);

// First steps of the search, from the prior and from an earlier fit.
constexpr double kLongStep = 1.5;
constexpr double kShortStep = 0.75;

/// Moves the problem's process noise to the likeliest one, by steps of at most `first_step` in the logarithms.
/// Returns the negative log posterior there.
double fit_hyperparameters(Problem& problem, double first_step = kLongStep);

/// Readies a problem for its final fit: learns the process noise on a sample, and finds where power moved more than
/// that allows. Returns the noise from which intervals should be drawn. The
/// search is shorter when it can start from the process noise of an `earlier` stretch.
NoiseParameters prepare_fit(Problem& problem, const std::optional<NoiseParameters>& earlier, bool model_is_known);

}  // namespace truewatt
