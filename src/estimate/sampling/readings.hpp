#pragma once

#include <optional>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/time/interval.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// One update of the sensor.
struct Reading {
  double time = 0;  ///< when it appeared
  double value = 0;
  double time_sd = 0;
  bool after_break = false;  ///< a counter's rise since the reading before is unknown
};

struct Readings {
  std::vector<Reading> all;
  bool counter = false;
  double resolution = 0;  ///< the step to which values were rounded
  double spacing_s = 0;   ///< the usual time between readings
  double jitter_s = 0;
  double phase_sd_s = 0;  ///< timing error common to all readings

  [[nodiscard]] Interval span() const { return {all.front().time, all.back().time}; }
  /// The readings in `range`, at most one per `closest_s`.
  [[nodiscard]] Readings subset(Interval range, double closest_s = 0) const;
  /// The usual error of a reading's time.
  [[nodiscard]] double time_sd() const;
  /// The same, as the range of an even spread.
  [[nodiscard]] double age_range_s() const { return time_sd() / kUniformSd; }
  /// The noise of power readings, from their second differences, most of which fall where power moves evenly.
  [[nodiscard]] std::optional<double> second_difference_noise() const;
  /// A longer wait than this between readings is a gap.
  [[nodiscard]] double longest_wait_s() const { return std::max(5 * spacing_s, 0.05); }
};

/// With an unknown period, a reading is taken to be no older than this.
constexpr double kOldestUnknownReading = 0.1;

/// Collapses repeated polls into the sensor's updates. Where polls are too slow to show the ticks, or the period is
/// unknown (0), each poll is one reading of uncertain age.
Readings recover_readings(const CleanPolls& polls, double period_s, bool counter);

}  // namespace truewatt
