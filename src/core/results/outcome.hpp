#pragma once

#include <variant>

#include "core/results/sweep_result.hpp"

namespace truewatt {

/// Whatever a set of files turns out to hold.
using Outcome = std::variant<Result, BenchResult, SweepResult>;

}  // namespace truewatt
