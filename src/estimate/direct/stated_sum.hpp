#pragma once

#include <vector>

#include "core/data/channel.hpp"
#include "core/data/series.hpp"
#include "estimate/inference/integrate.hpp"

namespace truewatt {

/// The energies of a block's queries from a counter that is no sensor's, and so has nothing to undo. It rises evenly
/// from each value to the next. `raw` gives the plain sum.
Estimates stated_sum(const Samples& counter, Steps steps, const Timeline& timeline, const BlockQueries& queries,
                     NaiveIntegral& raw);

}  // namespace truewatt
