#pragma once

#include <string>

#include "core/results/outcome.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Where the intervals come from: the error budgets, the models that were tried, and what would narrow them most.
std::string render_explanation(const Outcome& outcome, const Style& style);

}  // namespace truewatt
