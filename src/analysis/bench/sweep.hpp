#pragma once

#include <optional>
#include <vector>
#include "analysis/bench/bench.hpp"
#include "core/results/sweep_result.hpp"

namespace truewatt {

/// What a sweep is to find. It is kept in the recording's plan.
struct SweepGoal {
  bool by_energy_delay = false;
  std::optional<double> most_slowdown;
  std::optional<double> most_first_token_s;
  std::optional<double> most_per_token_s;

  [[nodiscard]] Facts as_plan() const;
  static SweepGoal from_plan(const Facts& plan);
  /// Lower is better; infinite for a point that breaks a limit.
  [[nodiscard]] double score(const SweepPoint& point) const;
};

bool is_sweep(const Measurement& recording);
SweepChoice choose_point(const BenchResult& bench);
SweepResult analyze_sweep(const Measurement& recording, const AnalysisOptions& options);

/// Where to look next along one axis, given the scores so far; nothing once the best has both neighbours measured.
std::optional<std::size_t> next_place(const std::vector<std::optional<double>>& scores);

}  // namespace truewatt
