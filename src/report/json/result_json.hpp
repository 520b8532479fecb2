#pragma once

#include <ostream>

#include "core/results/result.hpp"

namespace truewatt {

/// The schema truewatt.result/1, which docs/results.md describes. Keys may be added, never renamed.
void write_result_json(const Result& result, std::ostream& out);

}  // namespace truewatt
