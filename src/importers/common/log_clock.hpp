#pragma once

#include <optional>
#include <string>
#include <vector>
#include "core/data/warning.hpp"
#include "core/time/clock_text.hpp"
#include "importers/common/poll_rhythm.hpp"
#include "importers/io/line_reader.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// Turns a log's stamps, in their order, into seconds from the first. It settles the order of day and month, and
/// follows the clock through midnight and daylight saving.
class LogClock {
 public:
  /// Looks through the file's opening, so make it before reading.
  LogClock(const LineReader& lines, const LogOptions& options);

  /// Nothing if it does not fit the stamps before it. Throws an Error if its meaning cannot be settled.
  std::optional<double> place(const Stamp& stamp);
  /// For numbers, before the first is placed.
  void state_unit(std::optional<double> unit_s) { unit_s_ = unit_s_ ? unit_s_ : unit_s; }

  /// For a reader that makes up the times, whatever the user has said of the file's own.
  void restate_unit(double unit_s) { unit_s_ = unit_s; }

  [[nodiscard]] TimeAxis axis() const { return axis_.value_or(TimeAxis{}); }
  /// Whether a row must be placed even if it has the stamp of the one before, which in a slow log may be an hour older.
  [[nodiscard]] bool counts_rows() const { return rhythm_.last_step_s() > 0; }
  [[nodiscard]] std::string describe() const;
  std::vector<Warning> warnings;

 private:
  void settle_order(TimeAxis& axis, const Stamp& stamp) const;
  bool follow_clock_change(TimeAxis& axis, double step);
  void doubt_clock(const TimeAxis& axis, double step);

  const LineReader& lines_;
  const LogOptions& options_;
  DateOrder order_;
  std::optional<double> unit_s_;
  std::optional<TimeAxis> axis_;
  double latest_ = 0;
  double longest_step_s_ = 0;  // of those under five minutes
  PollRhythm rhythm_;
};

}  // namespace truewatt
