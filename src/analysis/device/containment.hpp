#pragma once

#include "core/results/result.hpp"

namespace truewatt {

/// No node or module draws less than what lies within it. One in the total that reads so gets a warning, and an
/// interval that reaches to its parts.
void check_containment(Result& result);

}  // namespace truewatt
