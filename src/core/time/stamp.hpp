#pragma once

#include <optional>
#include <string_view>

namespace truewatt {

constexpr double kDayS = 86400;
/// Numbers from here on are taken for times since 1970.
constexpr double kYear2001S = 1e9;

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

/// A time as it is written, before anything is known of its file.
struct Stamp {
  enum class Spelling { kNumber, kDateTime, kTimeOfDay };
  Spelling spelling = Spelling::kNumber;
  double whole_s = 0;  ///< on the writer's clock; for a number, just that number
  double fraction_s = 0;
  double cycle_s = kDayS;             ///< a time of day repeats after this; "12:46.5" after an hour
  std::optional<double> unit_s;       ///< that follows a number
  std::optional<double> offset_s;     ///< from UTC, if it says
  std::optional<double> day_first_s;  ///< the other meaning of a date such as 01/02/2024
  DateOrder shows = DateOrder::kUnknown;
};

/// Reads the usual spellings of dates and times, and numbers. Nothing unless the whole text is one.
std::optional<Stamp> read_stamp(std::string_view text, char decimal_mark = '.');
/// "Z", "UTC", "+02:00", "-0500", "UTC+2" or a common abbreviation.
std::optional<double> read_zone_offset(std::string_view text);
/// Midnight of that day, in seconds since 1970.
std::optional<double> seconds_of_date(int year, int month, int day);

}  // namespace truewatt
