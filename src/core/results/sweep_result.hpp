#pragma once

#include <optional>
#include <string>
#include <vector>
#include "core/results/bench_result.hpp"

namespace truewatt {

struct SweepPoint {
  std::size_t benchmark = 0;  ///< an index into the sweep's
  std::map<std::string, double> settings;
  Parameters parameters;
  Energy energy;  ///< per iteration, or for a server per output token
  double duration_s = 0;
  double duration_reach_s = 0;
  double slowdown = 0;  ///< against the fastest point; for a server, the worse of its two latencies
  bool allowed = true;  ///< by the limits on latency
  bool on_front = false;
};

/// Points, and which of them to take.
struct SweepChoice {
  std::string phase;  ///< empty for the whole work
  std::vector<SweepPoint> points;
  std::optional<std::size_t> best;
  std::optional<std::size_t> best_within_5_percent;
  std::optional<std::size_t> knee;
};

struct SweepResult {
  BenchResult bench;
  std::string goal;
  SweepChoice whole;
  std::vector<SweepChoice> phases;
  std::string apply;  ///< the command that holds the best point
};

}  // namespace truewatt
