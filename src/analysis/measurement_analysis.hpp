#pragma once

#include "analysis/options.hpp"
#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Throws an Error if the measurement has no reading to stand on, or the options do not fit it.
Result analyze_measurement(const Measurement& measurement, const AnalysisOptions& options);

/// Adds a device or a node to the total. It keeps a figure above idle only as long as each part has one.
void add_part(Result& sum, const Usage& usage, const std::optional<AboveIdle>& above_idle);

}  // namespace truewatt
