#pragma once

#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace truewatt {

/// A place where energy could be saved.
struct Finding {
  std::string ground;  ///< what was measured
  std::string advice;
  double at_stake_j = 0;  ///< only to rank them
};

/// The largest first. Each rests on figures that the readings resolve.
std::vector<Finding> findings_of(const Result& result);

}  // namespace truewatt
