#pragma once

#include <string>

#include "core/results/result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// The summary that a person reads: the headline first, then devices, regions and warnings.
std::string render_result(const Result& result, const Style& style);

/// Such as "101 ms updates, 12.6 ms lag".
std::string describe_model(const SensorModel& model);

/// What the total covers and leaves out, or how it was scaled.
std::string describe_coverage(const Result& result);
/// Empty if neither a price nor a grid intensity was given.
std::string describe_cost(const Scaling& scaling, const Energy& energy);

}  // namespace truewatt
