#pragma once

#include <span>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"
#include "core/data/series.hpp"

namespace truewatt {

/// A meter that reads 0 W for this long is taken to mean it. A logger's failed polls come and go more quickly.
constexpr double kShortestOutageS = 300;

/// What must be known of a channel to tell its readings from its faults.
struct PollRules {
  bool counter = false;
  double wrap_j = 0;
  ValidRange range;
  bool stamped = false;  ///< each poll is a new reading, with the time at which it was taken
  Steps steps = Steps::kPolled;
};

/// Polls that can be believed. A counter is unwrapped and starts from zero.
struct CleanPolls {
  Samples samples;
  /// Stretches over which a counter's rise is unknown, because it restarted or could have wrapped twice.
  /// It does not rise over them in `samples`.
  std::vector<Interval> breaks;
  std::vector<double> impossible;  ///< the times of polls that were dropped
  bool are_stamped = false;
};

CleanPolls clean_polls(Samples polls, const PollRules& rules);

/// The step to which values are rounded, or 0 if they do not seem to be.
double resolution_of(std::span<const Sample> samples);

/// What adding up the polls gives: the trapezoid of power readings, or the sum of counter steps.
class NaiveIntegral {
 public:
  /// The start of `whole` stands for the first sample, wherever that lies.
  NaiveIntegral(std::span<const Sample> samples, bool counter, Interval whole = kAllTime);
  /// Joules from the first poll to `time`. Nothing is added beyond the polls.
  [[nodiscard]] double until(double time);

 private:
  std::span<const Sample> samples_;
  bool counter_;
  Interval whole_;
  std::size_t at_ = 0;
  double sum_ = 0;  // up to the poll at `at_`
};

}  // namespace truewatt
