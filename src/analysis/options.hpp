#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace truewatt {

struct AnalysisOptions {
  std::string from;  ///< spelled as the measurement spells times; empty for its start
  std::string to;
  std::vector<std::string> gpus;  ///< indices, ids or UUIDs; empty for the default
  std::optional<Boundary> boundary;
  std::vector<std::string> each;  ///< region names that get a figure per occurrence
  bool curve = false;
  double curve_step_s = 0;  ///< 0 for one that suits the sensor
};

}  // namespace truewatt
