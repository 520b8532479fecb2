#pragma once

#include "core/results/result.hpp"

namespace truewatt {

/// No node or module draws less than what lies within it, or vastly more. One in the total that reads so gets an
/// interval that reaches to its parts, and a warning with its id as the subject.
std::vector<Warning> check_containment(Result& result);

}  // namespace truewatt
