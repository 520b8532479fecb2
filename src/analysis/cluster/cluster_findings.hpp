#pragma once

#include "core/results/result.hpp"

namespace truewatt {

/// Fills in imbalance, outliers, waiting and stragglers. Warns of outliers, of what is missing, and of clocks that
/// cannot be trusted.
void add_findings(Cluster& cluster, Result& result);

}  // namespace truewatt
