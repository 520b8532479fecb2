#pragma once

#include "core/data/measurement.hpp"

namespace truewatt {

/// A recording as if `part` of its command had been measured alone, in the midst of other work. Analysing it takes
/// time for that part only.
Measurement excerpt(Measurement recording, Interval part);
/// How much is kept on each side: more than the longest filter remembers, and than a sparse counter goes unread.
constexpr double kExcerptContextS = 3;

}  // namespace truewatt
