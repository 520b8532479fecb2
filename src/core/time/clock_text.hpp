#pragma once

#include <optional>
#include <string>
#include <string_view>
#include "core/time/stamp.hpp"
#include "core/time/time_zone.hpp"

namespace truewatt {

/// How a file spells its times, and which of them is time zero.
struct TimeAxis {
  using Spelling = Stamp::Spelling;
  Spelling spelling = Spelling::kNumber;
  double seconds_per_unit = 1;  ///< of a bare number
  char decimal_mark = '.';
  // Kept in two parts, so that times since 1970 do not lose their microseconds.
  double origin_whole_s = 0;
  double origin_fraction_s = 0;
  /// For a recording, whose bare numbers count from the command's start: the wall clock at time zero.
  std::optional<double> wall_origin_s;
  /// What the origin would be with the day first, for as long as the file leaves that open.
  std::optional<double> day_first_origin_s;
  DateOrder order = DateOrder::kUnknown;
  TimeZone zone;  ///< of times that name none

  /// `unit_s` is what is stated for numbers, if anything.
  static TimeAxis starting_at(const Stamp& first, std::optional<double> unit_s, std::optional<TimeZone> zone = {},
                              DateOrder order = DateOrder::kUnknown);

  /// Seconds from time zero. Where a stamp has several meanings, such as a time of day, the one nearest to `near`.
  [[nodiscard]] std::optional<double> time_of(const Stamp& stamp, double near = 0) const;
  [[nodiscard]] std::optional<double> parse(std::string_view text, double near = 0) const;
  [[nodiscard]] std::string format(double time) const;
  /// To the microsecond, for a table that `parse` can read back. A recording's times are given as dates in UTC.
  [[nodiscard]] std::string exact(double time) const;
  /// Time zero in seconds since 1970, if the file tells.
  [[nodiscard]] std::optional<double> unix_origin_s() const;
  void settle(DateOrder found);
};

/// A time since 1970 as "2026-03-01 14:05:09".
std::string date_and_time(double utc_s, const TimeZone& zone);

}  // namespace truewatt
