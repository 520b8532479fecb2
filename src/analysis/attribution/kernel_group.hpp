#pragma once

#include <optional>

#include "core/results/result.hpp"

namespace truewatt {

/// The measurement with one owner in place of all others, for the kernels of a trace that `result` leaves
/// unresolved. Nothing if there are fewer than two.
std::optional<Measurement> with_unresolved_kernels_grouped(const Measurement& measurement, const Result& result);

/// From the analysis of that.
void take_kernel_group(const Result& grouped, Result& result);

}  // namespace truewatt
