#pragma once

#include <ostream>
#include <string>

#include "core/results/outcome.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

std::string render_outcome(const Outcome& outcome, const Style& style);
void write_outcome_json(const Outcome& outcome, std::ostream& out);
std::string json_of(const Outcome& outcome);

}  // namespace truewatt
