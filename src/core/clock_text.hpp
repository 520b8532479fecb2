#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace truewatt {

/// How a file spells its times, and which of them is time zero.
struct TimeAxis {
  enum class Spelling { kNumber, kDateTime, kTimeOfDay };
  Spelling spelling = Spelling::kNumber;
  double seconds_per_unit = 1;  ///< of a bare number
  char decimal_mark = '.';
  // Kept in two parts, so that times since 1970 do not lose their microseconds.
  double origin_whole_s = 0;
  double origin_fraction_s = 0;
  /// For a recording, whose bare numbers count from the command's start: the wall clock at time zero.
  std::optional<double> wall_origin_s;

  /// The axis that starts at `first`, or nothing if that is no time. `unit_s` is what the header states, if anything.
  static std::optional<TimeAxis> starting_at(std::string_view first, std::optional<double> unit_s, char decimal_mark);

  /// Seconds from time zero. A time of day is put on the day that brings it nearest to `near`.
  [[nodiscard]] std::optional<double> parse(std::string_view text, double near = 0) const;
  [[nodiscard]] std::string format(double time) const;
};

}  // namespace truewatt
