#pragma once

#include <cstdint>

namespace truewatt {

/// Nanoseconds on a clock that never steps, and that runs on through suspend so that suspend shows as a gap.
std::int64_t now_ns();
inline double seconds_since(std::int64_t then_ns) { return static_cast<double>(now_ns() - then_ns) * 1e-9; }

}  // namespace truewatt
