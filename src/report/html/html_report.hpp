#pragma once

#include <string>
#include "core/results/result.hpp"

namespace truewatt {

/// One self-contained page from the JSON of a result, benchmark, sweep or profile. `detail` is the same result with its
/// curves, tracks and stacks, or null. Throws an Error.
std::string render_html(const std::string& source, const std::string& json, const Result* detail);

}  // namespace truewatt
