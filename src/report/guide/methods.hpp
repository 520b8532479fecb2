#pragma once

#include <string>

#include "core/results/outcome.hpp"

namespace truewatt {

/// A paragraph for a paper: what was measured, with what, and what its intervals mean.
std::string render_methods(const Outcome& outcome);

}  // namespace truewatt
