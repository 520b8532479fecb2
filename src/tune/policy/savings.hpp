#pragma once

#include "core/results/receipt.hpp"
#include "tune/policy/policy.hpp"

namespace truewatt {

/// Fills in what was saved and lost. Each stretch is set against the nearest control of its phase, so none of the
/// policy's beliefs counts, but where a stretch's steps are of an unknown kind. `used_j` is all that the run took.
void add_savings(const Policy& policy, double used_j, Receipt& receipt);

}  // namespace truewatt
