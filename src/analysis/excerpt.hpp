#pragma once

#include "core/measurement.hpp"

namespace truewatt {

/// A recording as if `part` of its command had been measured alone, in the midst of other work. Analysing it takes
/// time for that part only.
Measurement excerpt(Measurement recording, Interval part);

}  // namespace truewatt
