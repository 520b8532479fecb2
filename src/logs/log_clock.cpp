#include "logs/log_clock.hpp"
#include <fmt/format.h>
#include <chrono>
#include <cmath>
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace truewatt {
namespace {

constexpr double kHourS = 3600;

/// From the first date that can be read in one way only.
DateOrder order_shown_in(std::string_view text) {
  text = text.substr(0, std::size_t{1} << 16U);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789/-", at), text.size());
    const bool has_four_digit_year = end - at >= 8 && end - at <= 10 && (text[end - 5] == '/' || text[end - 5] == '-');
    const auto stamp = has_four_digit_year ? read_stamp(text.substr(at, end - at)) : std::nullopt;
    if (stamp && stamp->shows != DateOrder::kUnknown) return stamp->shows;
    at = end;
  }
  return DateOrder::kUnknown;
}

/// Clocks go forward around a weekend, in the spring of either hemisphere.
bool is_day_of_clock_change(double local_s) {
  using namespace std::chrono;
  const sys_days day{days(static_cast<long>(std::floor(local_s / kDayS)))};
  const month its = year_month_day(day).month();
  return weekday(day).iso_encoding() >= 5 && (its == March || its == April || its == September || its == October);
}

}  // namespace

LogClock::LogClock(const LineReader& lines, const LogOptions& options)
    : lines_(lines),
      options_(options),
      order_(options.date_order != DateOrder::kUnknown ? options.date_order : order_shown_in(lines.opening())),
      unit_s_(options.time_unit_s) {}

std::optional<double> LogClock::place(const Stamp& stamp) {
  constexpr double kCenturyS = 3e9;
  constexpr double kLongestUsualStepS = 300;
  if (!axis_) {
    TimeAxis first = TimeAxis::starting_at(stamp, unit_s_, options_.zone, order_);
    if (!(std::abs(first.origin_whole_s) < 100 * kCenturyS)) return std::nullopt;
    axis_ = std::move(first);
  }
  TimeAxis& axis = *axis_;
  if (axis.order == DateOrder::kUnknown && (stamp.day_first_s || axis.day_first_origin_s || stamp.shows != axis.order))
    settle_order(axis, stamp);
  auto time = axis.time_of(stamp, latest_);
  if (!time || !(std::abs(*time) < kCenturyS)) return std::nullopt;
  const double step = *time - latest_;
  if (std::abs(step) < kLongestUsualStepS) {
    longest_step_s_ = std::max(longest_step_s_, step);
  } else if (stamp.spelling != Stamp::Spelling::kNumber && !stamp.offset_s && follow_clock_change(axis, step)) {
    time = axis.time_of(stamp, latest_);
  }
  latest_ = time.value_or(latest_);
  return time;
}

/// While the date stays the same, its order does not matter. Once it changes, the nearer meaning is the right one.
void LogClock::settle_order(TimeAxis& axis, const Stamp& stamp) const {
  if (stamp.shows != DateOrder::kUnknown) return axis.settle(stamp.shows);
  const double month_first = stamp.whole_s - axis.origin_whole_s - latest_;
  const double day_first =
      stamp.day_first_s.value_or(stamp.whole_s) - axis.day_first_origin_s.value_or(axis.origin_whole_s) - latest_;
  if (std::abs(month_first - day_first) < 3 * kHourS) return;
  if (std::min(std::abs(month_first), std::abs(day_first)) > 0.9 * kDayS) {
    throw Error(lines_.place() + ": it is unclear whether the day or the month comes first in these dates",
                "give --date-order dmy or --date-order mdy");
  }
  axis.settle(std::abs(day_first) < std::abs(month_first) ? DateOrder::kDayFirst : DateOrder::kMonthFirst);
}

/// A jump of just one hour, as the clock strikes one of the small hours, is daylight saving.
bool LogClock::follow_clock_change(TimeAxis& axis, double step) {
  if (options_.zone) return false;
  const double slack = std::max(3 * longest_step_s_, 5.0);
  const double utc = axis.origin_whole_s + axis.origin_fraction_s + latest_;
  const double offset = axis.zone.offset_at(utc);
  const double strike = (std::floor((utc + offset) / kHourS) + 1) * kHourS;
  const double jump = std::copysign(kHourS, step);
  const bool is_dated = axis.spelling == Stamp::Spelling::kDateTime && !axis.day_first_origin_s;
  if (step - jump < 0 || step - jump > slack || strike - (utc + offset) > slack ||
      std::fmod(strike, kDayS) > 4 * kHourS || (jump > 0 && is_dated && !is_day_of_clock_change(strike)))
    return false;
  axis.zone.change_at(strike - offset, offset + jump);
  warnings.push_back(
      {WarningCode::kClockChange, lines_.place(),
       fmt::format("the clock goes {} by an hour, which is taken for daylight saving", jump > 0 ? "forward" : "back"),
       "if it was not, name the log's zone with --timezone"});
  return true;
}

std::string LogClock::describe() const {
  if (!axis_) return options_.interval_s ? "every " + format_duration(*options_.interval_s) : "none";
  if (axis_->spelling == Stamp::Spelling::kTimeOfDay) return "times of day";
  if (axis_->spelling == Stamp::Spelling::kDateTime)
    return axis_->order == DateOrder::kDayFirst     ? "dates, day first"
           : axis_->order == DateOrder::kMonthFirst ? "dates, month first"
                                                    : "dates";
  const double unit = axis_->seconds_per_unit;
  const std::string name = unit == 1 ? "seconds" : unit == 1e-3 ? "milliseconds" : "units of " + format_duration(unit);
  return name + (axis_->unix_origin_s() ? " since 1970" : "");
}

}  // namespace truewatt
