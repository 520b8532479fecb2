#pragma once

#include <cstddef>
#include <vector>

#include "core/data/series.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// What is wrong with a channel's polls, if anything.
struct PollHealth {
  std::size_t polls = 0;  ///< that can be believed
  std::size_t impossible = 0;
  std::size_t changes = 0;
  std::size_t late = 0;
  std::vector<Interval> gaps;
  double highest_w = 0;  ///< of the readings, or of a counter's rises
  std::size_t spikes = 0;
  double highest_spike_w = 0;
  Interval longest_still;  ///< with no change of value
  Interval span;
  double poll_s = 0;    ///< the usual time between polls
  double change_s = 0;  ///< and between changes of value
  double last_value = 0;
  bool any_nonzero = false;  ///< some power is above 0 W, or the counter rises
  std::vector<Interval> breaks;
  std::vector<Interval> standstills;  ///< in which a counter failed to rise for far longer than usual
  double usual_w = 0;                 ///< at which a counter rises
};

/// `planned_poll_s` is 0 if the plan is unknown.
PollHealth inspect_polls(const Series& series, const PollRules& rules, double planned_poll_s);

}  // namespace truewatt
