#pragma once

#include <string>
#include <vector>

#include "core/time/interval.hpp"

namespace truewatt {

/// Round values along an axis. Places are in seconds or watts, and labels in `unit`.
struct AxisTicks {
  struct Tick {
    double place = 0;
    std::string label;
  };
  std::vector<Tick> ticks;
  std::string unit;
};

/// The least of 1, 2 or 5 times a power of ten that is not below `rough`.
double round_step(double rough);

/// At most about `most` ticks, in a unit that suits the stretch.
AxisTicks time_ticks(Interval time, double most);
/// From 0 up to `top_w`.
AxisTicks power_ticks(double top_w, double step_w);

}  // namespace truewatt
