#pragma once

#include <string>

#include "core/result.hpp"
#include "report/terminal.hpp"

namespace truewatt {

/// The summary that a person reads: the headline first, then devices, regions and warnings.
std::string render_result(const Result& result, const Style& style);

/// Such as "101 ms updates, 12.6 ms lag".
std::string describe_model(const SensorModel& model);

}  // namespace truewatt
