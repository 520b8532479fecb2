#include "importers/common/log_clock.hpp"
#include <fmt/format.h>
#include <chrono>
#include <cmath>
#include "core/base/error.hpp"
#include "core/base/units.hpp"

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

std::chrono::year_month_weekday day_of(double local_s) {
  return std::chrono::sys_days(std::chrono::days(static_cast<long>(std::floor(local_s / kDayS))));
}

/// Clocks change around a weekend, in the spring or autumn of either hemisphere.
bool may_be_day_of_clock_change(double local_s, double jump_s) {
  using namespace std::chrono;
  const year_month_weekday day = day_of(local_s);
  const month its = day.month();
  return day.weekday().iso_encoding() >= 5 &&
         (its == March || its == April || its == October || its == (jump_s > 0 ? September : November));
}

/// The Sundays on which Europe, North America, Australia and New Zealand change.
bool is_usual_day_of_clock_change(double local_s) {
  using namespace std::chrono;
  const year_month_weekday day = day_of(local_s);
  const month its = day.month();
  const bool is_last = day_of(local_s + 7 * kDayS).month() != its;
  return day.weekday() == Sunday && ((is_last && (its == March || its == September || its == October)) ||
                                     (day.index() == 1 && (its == April || its == October || its == November)) ||
                                     (day.index() == 2 && its == March));
}

constexpr double kShortestSlowStepS = PollRhythm::kShortestStepS;
constexpr double kLastSmallHourS = 4 * kHourS;

}  // namespace

LogClock::LogClock(const LineReader& lines, const LogOptions& options)
    : lines_(lines),
      options_(options),
      order_(options.date_order != DateOrder::kUnknown ? options.date_order : order_shown_in(lines.opening())),
      unit_s_(options.time_unit_s) {}

std::optional<double> LogClock::place(const Stamp& stamp) {
  constexpr double kCenturyS = 3e9;
  if (!axis_) {
    TimeAxis first = TimeAxis::starting_at(stamp, unit_s_, options_.zone, order_);
    if (!(std::abs(first.origin_whole_s) < 100 * kCenturyS)) return std::nullopt;
    axis_ = std::move(first);
  }
  TimeAxis& axis = *axis_;
  if (axis.order == DateOrder::kUnknown && (stamp.day_first_s || axis.day_first_origin_s || stamp.shows != axis.order))
    settle_order(axis, stamp);
  // In the hour that comes twice, a slow log's next poll lies ahead, even if it has the same stamp.
  const bool is_regular = rhythm_.period_s() > 0 && rhythm_.poll_is_due();
  const double near = latest_ + (is_regular ? std::max(rhythm_.period_s(), kHourS / 2 + 1) : 0);
  auto time = axis.time_of(stamp, near);
  if (!time || !(std::abs(*time) < kCenturyS)) return std::nullopt;
  const bool may_change = stamp.spelling != Stamp::Spelling::kNumber && !stamp.offset_s && !options_.zone;
  if (may_change && (rhythm_.poll_is_due() || std::abs(*time - latest_) >= kShortestSlowStepS)) {
    if (follow_clock_change(axis, *time - latest_)) {
      time = axis.time_of(stamp, near);
    } else {
      doubt_clock(axis, *time - latest_);
    }
  }
  const double step = time.value_or(latest_) - latest_;
  if (step < kShortestSlowStepS) longest_step_s_ = std::max(longest_step_s_, step);
  rhythm_.note(step);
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
  const double utc = axis.origin_whole_s + axis.origin_fraction_s + latest_;
  const double offset = axis.zone.offset_at(utc);
  const double strike = (std::floor((utc + offset) / kHourS) + 1) * kHourS;
  const double period = rhythm_.period_s();
  const double jump = std::copysign(kHourS, step - period);
  const double true_step = step - jump;
  const double slack = std::max(3 * longest_step_s_, 5.0);
  // Time that goes back has no other explanation. A longer or shorter step must match the log's own period, and reach
  // the hours in which most clocks change.
  const bool goes_back = step <= -kShortestSlowStepS;
  const bool fits_slow_log = goes_back ? rhythm_.last_step_s() > 0
                                       : period > 0 && PollRhythm::agrees(true_step, period) &&
                                             std::fmod(utc + offset + true_step, kDayS) >= kHourS;
  if (std::abs(step) < kShortestSlowStepS && !fits_slow_log) return false;
  const double reach = fits_slow_log ? std::max(slack, true_step + 1) : slack;
  const bool is_dated = axis.spelling == Stamp::Spelling::kDateTime && !axis.day_first_origin_s;
  if (true_step < 0 || true_step > reach || strike - (utc + offset) > reach ||
      std::fmod(strike, kDayS) > kLastSmallHourS ||
      ((jump > 0 || true_step > slack) && is_dated && !may_be_day_of_clock_change(strike, jump)))
    return false;
  axis.zone.change_at(strike - offset, offset + jump);
  warnings.push_back(
      {WarningCode::kClockChange, lines_.place(),
       fmt::format("the clock goes {} by an hour, which is taken for daylight saving", jump > 0 ? "forward" : "back"),
       "if it was not, name the log's zone with --timezone"});
  return true;
}

/// Where a step is long or unlike the one before, an hour more or less cannot be seen.
void LogClock::doubt_clock(const TimeAxis& axis, double step) {
  const double utc = axis.origin_whole_s + axis.origin_fraction_s + latest_;
  const double local = utc + axis.zone.offset_at(utc);
  const double last = rhythm_.last_step_s();
  const bool is_an_hour_off = last > 0 && PollRhythm::agrees(std::abs(step - last), kHourS);
  const bool is_unusual = step > 1.05 * kHourS || last - step > kHourS / 2 || (last > 0 && step < kShortestSlowStepS);
  if (!(is_unusual || is_an_hour_off) || axis.spelling != Stamp::Spelling::kDateTime || !warnings.empty()) return;
  const auto days = static_cast<int>(std::min(step / kDayS + 1, 366.0));
  for (int day = 0; day <= days; ++day) {
    const double midnight = (std::floor(local / kDayS) + day) * kDayS;
    const bool is_suspect =
        is_usual_day_of_clock_change(midnight) ||
        (is_an_hour_off && rhythm_.period_s() > 0 && may_be_day_of_clock_change(midnight, step - last));
    if (local >= midnight + kLastSmallHourS || local + std::max(step, last) < midnight || !is_suspect) continue;
    warnings.push_back(
        {WarningCode::kClockChange, lines_.place(),
         "its clock may have changed for daylight saving just before this row, which the rows are too sparse to show",
         "name its zone with --timezone, or give --timezone UTC if it has no daylight saving"});
    return;
  }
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
