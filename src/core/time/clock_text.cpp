#include "core/time/clock_text.hpp"
#include <absl/time/time.h>
#include <fmt/format.h>
#include <chrono>
#include <cmath>

namespace truewatt {
namespace {

/// A time since 1970 shows its unit by its size.
double unit_by_size(double number) { return number > 1e17 ? 1e-9 : number > 1e14 ? 1e-6 : number > 1e11 ? 1e-3 : 1; }

std::string format_time_of_day(double seconds) {
  const auto millis = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}.{:03}", millis / 3600000 % 24, millis / 60000 % 60, millis / 1000 % 60,
                     millis % 1000);
}

std::optional<double> time_of_number(const TimeAxis& axis, const Stamp& stamp) {
  const auto origin = axis.unix_origin_s();
  if (origin && stamp.whole_s > kYear2001S && !stamp.unit_s)
    return stamp.whole_s * unit_by_size(stamp.whole_s) - *origin;
  if (axis.spelling != Stamp::Spelling::kNumber) return std::nullopt;
  return stamp.whole_s * stamp.unit_s.value_or(axis.seconds_per_unit) - axis.origin_whole_s;
}

}  // namespace

TimeAxis TimeAxis::starting_at(const Stamp& first, std::optional<double> unit_s, std::optional<TimeZone> zone,
                               DateOrder order) {
  TimeAxis axis{first.spelling};
  if (first.spelling != Spelling::kTimeOfDay)
    axis.zone = std::move(zone).value_or(TimeZone(first.offset_s.value_or(0)));
  if (first.spelling == Spelling::kNumber) {
    axis.seconds_per_unit = first.unit_s.value_or(unit_s.value_or(unit_by_size(first.whole_s)));
    axis.origin_whole_s = first.whole_s * axis.seconds_per_unit;
    return axis;
  }
  const auto in_utc = [&](double local) {
    return first.offset_s ? local - *first.offset_s : axis.zone.to_utc(local, 0);
  };
  axis.origin_whole_s = in_utc(first.whole_s);
  axis.origin_fraction_s = first.fraction_s;
  if (first.day_first_s) axis.day_first_origin_s = in_utc(*first.day_first_s);
  axis.settle(first.shows != DateOrder::kUnknown ? first.shows : order);
  return axis;
}

void TimeAxis::settle(DateOrder found) {
  if (found == DateOrder::kUnknown) return;
  order = found;
  if (day_first_origin_s && found == DateOrder::kDayFirst) origin_whole_s = *day_first_origin_s;
  day_first_origin_s.reset();
}

std::optional<double> TimeAxis::unix_origin_s() const {
  if (wall_origin_s) return wall_origin_s;
  const bool is_dated = spelling == Spelling::kDateTime || origin_whole_s > kYear2001S;
  return is_dated ? std::optional(origin_whole_s + origin_fraction_s) : std::nullopt;
}

std::optional<double> TimeAxis::time_of(const Stamp& stamp, double near) const {
  if (stamp.spelling == Spelling::kNumber) return time_of_number(*this, stamp);
  if (spelling == Spelling::kNumber && !unix_origin_s()) return std::nullopt;
  const bool by_day = stamp.spelling == Spelling::kTimeOfDay || spelling == Spelling::kTimeOfDay;
  const auto since = [&](double local, double origin) {
    const double near_utc = origin + near;
    if (by_day) local += stamp.cycle_s * std::round((near_utc + zone.offset_at(near_utc) - local) / stamp.cycle_s);
    const double utc = stamp.offset_s ? local - *stamp.offset_s : zone.to_utc(local, near_utc);
    return (utc - origin) + (stamp.fraction_s - origin_fraction_s);
  };
  const double origin = wall_origin_s.value_or(origin_whole_s);
  if (!stamp.day_first_s && !day_first_origin_s) return since(stamp.whole_s, origin);
  const double day_first = stamp.day_first_s.value_or(stamp.whole_s);
  double best = since(order == DateOrder::kDayFirst ? day_first : stamp.whole_s, origin);
  for (const double local : {stamp.whole_s, day_first}) {
    for (const double from : {origin, day_first_origin_s.value_or(origin)}) {
      const double time = since(local, from);
      if (order == DateOrder::kUnknown && std::abs(time - near) < std::abs(best - near)) best = time;
    }
  }
  return best;
}

std::optional<double> TimeAxis::parse(std::string_view text, double near) const {
  auto stamp = read_stamp(text, decimal_mark);
  if (!stamp && decimal_mark != '.') stamp = read_stamp(text);
  return stamp ? time_of(*stamp, near) : std::nullopt;
}

std::string TimeAxis::exact(double time) const {
  const double seconds = wall_origin_s.value_or(origin_whole_s + origin_fraction_s) + time;
  if (spelling == Spelling::kNumber && !wall_origin_s) return fmt::format("{:.6f}", seconds / seconds_per_unit);
  const char* pattern = wall_origin_s                      ? "%Y-%m-%dT%H:%M:%E6SZ"
                        : spelling == Spelling::kTimeOfDay ? "%H:%M:%E6S"
                                                           : "%Y-%m-%d %H:%M:%E6S";
  return absl::FormatTime(
      pattern, absl::UnixEpoch() + absl::Seconds(seconds + (wall_origin_s ? 0 : zone.offset_at(seconds)) + 5e-7),
      absl::UTCTimeZone());
}

std::string date_and_time(double utc_s, const TimeZone& zone) {
  const absl::CivilSecond at = absl::CivilSecond(1970) + std::llround(std::floor(utc_s + zone.offset_at(utc_s)));
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}", at.year(), at.month(), at.day(), at.hour(), at.minute(),
                     at.second());
}

std::string TimeAxis::format(double time) const {
  double seconds = origin_whole_s + origin_fraction_s + time;
  if (spelling == Spelling::kNumber || !(std::abs(seconds) < 1e12))
    return fmt::format("{:.3f}", seconds / seconds_per_unit);
  seconds += zone.offset_at(seconds);
  const double days = std::floor(seconds / kDayS);
  std::string time_of_day = format_time_of_day(seconds - days * kDayS);
  if (spelling == Spelling::kTimeOfDay) return time_of_day;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(static_cast<long>(days)))};
  return fmt::format("{:04}/{:02}/{:02} {}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()), time_of_day);
}

}  // namespace truewatt
