#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/time/interval.hpp"

namespace truewatt {

/// How many rungs each device's cap, and the clock of all, stand below what was found.
struct Rungs {
  std::vector<int> caps;
  int clock = 0;

  [[nodiscard]] bool is_original() const { return clock == 0 && std::ranges::count(caps, 0) == std::ssize(caps); }
  auto operator<=>(const Rungs&) const = default;
};

/// The most of its time that work of an unknown kind can lose under a setting. A rung takes up to about a tenth off the
/// cap or the clock, and speed falls no quicker than those.
inline double most_lost(const Rungs& setting) {
  int rungs = setting.clock;
  for (const int cap : setting.caps) rungs = std::max(rungs, cap);
  return std::min(0.1 * rungs, 0.75);
}

/// Some time under one setting.
struct Stretch {
  /// Of the steps after the setting had taken hold.
  struct Sample {
    double pace_s = 0;
    double pace_sd = 0;  ///< the standard error of that mean, as a share of it
    double step_j = 0;
    std::size_t cycle = 1;  ///< the steps repeat after so many
  };

  Rungs setting;
  int name = 0;  ///< of the region whose occurrences are its steps
  Interval time;
  double steps = 0;   ///< 0 if it is not known what ran
  double pace_s = 0;  ///< the time that a step took; for a server, steps overlap
  std::optional<double> watts;
  std::optional<Sample> sample;
  bool is_late = false;  ///< a server broke its limit on latency
};

}  // namespace truewatt
