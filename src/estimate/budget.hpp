#pragma once

#include "core/results/energy.hpp"
#include "estimate/model/estimate.hpp"
#include "estimate/options.hpp"
#include "estimate/request.hpp"

namespace truewatt {

/// Turns what one model gives into an energy with its error budget.
Energy budget_of(const Estimate& estimate, const ChannelRequest& request);

/// Makes the interval hold that of the same energy under another plausible model.
void span_alternative(Energy& energy, const Energy& alternative);

}  // namespace truewatt
