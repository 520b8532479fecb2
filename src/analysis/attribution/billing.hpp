#pragma once

#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Shares the result's total out among the measurement's requests, and adds the bill and its warnings.
void add_bill(const Measurement& measurement, std::map<std::string, double> resting_w, Result& result);

}  // namespace truewatt
