#pragma once

#include <map>
#include <string>
#include <vector>
#include "core/results/sweep_result.hpp"
#include "experiment/bench.hpp"

namespace truewatt {

struct SweepOptions {
  BenchOptions bench{.is_sweep = true};
  std::vector<double> caps_w;
  std::vector<double> clocks_mhz;
  std::vector<double> memory_clocks_mhz;
  std::map<std::string, std::vector<std::string>> parameters;
  SweepGoal goal{Objective::kEnergy};
  bool adaptive = false;
};

void bind_sweep(Options& options, SweepOptions& sweep);

struct SweepOutcome {
  SweepResult result;
  bool has_failed = false;  ///< as in Bench
};

SweepOutcome run_sweep(const SweepOptions& options, const std::vector<std::string>& words, const Tell& tell);

}  // namespace truewatt
