#pragma once

#include <span>
#include <vector>

#include "core/time/interval.hpp"

namespace truewatt {

/// The sensor's updates, as fitted to the moments at which its value was seen to change.
struct TickGrid {
  struct Tick {
    long number = 0;
    double time = 0;
    double sd = 0;
  };
  std::vector<Tick> ticks;  ///< one per change
  double jitter_s = 0;      ///< scatter of the updates about the grid, beyond what polling explains
  double phase_sd_s = 0;    ///< error common to all ticks, when polls keep step with them
  bool regular = true;
};

/// Each bracket runs from the last poll with the old value to the first with the new.
TickGrid fit_tick_grid(std::span<const Interval> brackets, double period_s);

}  // namespace truewatt
