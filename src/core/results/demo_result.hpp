#pragma once

#include <map>
#include <string>

#include "core/data/power_curve.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// A simulated job's result, with what it should have found.
struct DemoResult {
  Result result;
  SensorModel sensor;
  PowerCurve true_power;
  std::map<std::string, double> true_j;  ///< by region
};

}  // namespace truewatt
