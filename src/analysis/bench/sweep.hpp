#pragma once

#include <optional>
#include <vector>
#include "analysis/options.hpp"
#include "core/results/sweep_result.hpp"

namespace truewatt {

/// Lower is better; infinite for a point that breaks a limit.
double score_of(const SweepPoint& point, const SweepGoal& goal);

SweepChoice choose_point(const BenchResult& bench);
SweepResult analyze_sweep(const Measurement& recording, const AnalysisOptions& options);

/// Where to look next along one axis, given the scores so far; nothing once the best has both neighbours measured.
std::optional<std::size_t> next_place(const std::vector<std::optional<double>>& scores);

}  // namespace truewatt
