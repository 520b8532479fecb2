#pragma once

#include "core/results/result.hpp"

namespace truewatt {

/// Carries a measured result out to the node or the facility, as far as `scaling` says, and adds the devices' TDP.
void apply_scaling(const Scaling& scaling, Result& result);

}  // namespace truewatt
