#pragma once

#include "analysis/options.hpp"
#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Throws an Error if the measurement has no reading to stand on, or the options do not fit it.
Result analyze(const Measurement& measurement, const AnalysisOptions& options);

}  // namespace truewatt
