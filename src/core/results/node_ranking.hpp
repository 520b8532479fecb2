#pragma once

#include <optional>
#include <string>
#include <vector>
#include "core/data/warning.hpp"

namespace truewatt {

struct RankedNode {
  std::string name;
  std::size_t jobs = 0;
  std::size_t compared_jobs = 0;
  std::optional<double> relative_energy;  ///< against the median node, for like work
  std::optional<double> reach;            ///< of its 95% interval, from the scatter between jobs
  std::optional<double> throttled_share;  ///< of the time, on its worst device
  int weight = 0;                         ///< Slurm takes the lowest first
};

struct NodeRanking {
  std::size_t jobs = 0;
  bool simulated = false;
  double tolerance = 0;
  std::vector<RankedNode> nodes;  ///< the best first
  std::vector<Warning> warnings;
};

}  // namespace truewatt
