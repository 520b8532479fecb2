#include "core/clock_text.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "core/text.hpp"
#include "core/units.hpp"

namespace truewatt {
namespace {

constexpr double kDay = 86400;

struct Moment {
  double whole_s = 0;
  double fraction_s = 0;
};

class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(trim(text)) {}
  [[nodiscard]] bool done() const { return text_.empty(); }
  [[nodiscard]] std::string_view rest() const { return text_; }

  bool skip(std::string_view any_of) {
    if (done() || any_of.find(text_.front()) == std::string_view::npos) return false;
    text_.remove_prefix(1);
    return true;
  }

  /// -1 unless there are between `fewest` and `most` digits.
  int digits(std::size_t fewest, std::size_t most) {
    int value = 0;
    std::size_t count = 0;
    for (; count < most && is_digit(count); ++count) value = value * 10 + (text_[count] - '0');
    text_.remove_prefix(count);
    return count >= fewest ? value : -1;
  }

  double fraction() {
    double value = 0;
    double scale = 1;
    for (; is_digit(0); text_.remove_prefix(1)) {
      if (scale > 1e12) continue;
      value = value * 10 + (text_.front() - '0');
      scale *= 10;
    }
    return value / scale;
  }

 private:
  [[nodiscard]] bool is_digit(std::size_t i) const { return i < text_.size() && text_[i] >= '0' && text_[i] <= '9'; }
  std::string_view text_;
};

std::optional<Moment> read_time_of_day(Cursor& at) {
  const int hour = at.digits(1, 2);
  if (hour < 0 || hour > 23 || !at.skip(":")) return std::nullopt;
  const int minute = at.digits(2, 2);
  const int second = at.skip(":") ? at.digits(2, 2) : 0;
  if (minute < 0 || minute > 59 || second < 0 || second > 60) return std::nullopt;
  Moment moment{hour * 3600.0 + minute * 60.0 + second, at.skip(".,") ? at.fraction() : 0};
  at.skip(" ");
  if (at.done() || at.skip("Zz")) return at.done() ? std::optional(moment) : std::nullopt;
  if (const std::string word = lower(at.rest()); word == "am" || word == "pm" || word == "utc") {
    if (word != "utc") moment.whole_s += 3600.0 * (hour % 12 + (word == "pm" ? 12 : 0) - hour);
    return moment;
  }
  const bool ahead = at.skip("+");
  if (!ahead && !at.skip("-")) return std::nullopt;
  const int zone_hours = at.digits(2, 2);
  at.skip(":");
  const int zone_minutes = at.done() ? 0 : at.digits(2, 2);
  if (zone_hours < 0 || zone_minutes < 0 || !at.done()) return std::nullopt;
  moment.whole_s += (ahead ? -1 : 1) * (zone_hours * 3600.0 + zone_minutes * 60.0);
  return moment;
}

/// Year first only: with the year last, day and month cannot be told apart.
std::optional<Moment> read_date_time(std::string_view text) {
  Cursor at(text);
  const int year = at.digits(4, 4);
  if (year < 0 || !at.skip("/-.")) return std::nullopt;
  const int month = at.digits(1, 2);
  if (month < 0 || !at.skip("/-.")) return std::nullopt;
  const int day = at.digits(1, 2);
  if (day < 0 || !at.skip(" Tt_")) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  auto moment = read_time_of_day(at);
  if (!moment || !date.ok()) return std::nullopt;
  moment->whole_s += kDay * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
  return moment;
}

std::optional<Moment> read_bare_time_of_day(std::string_view text) {
  Cursor at(text);
  return read_time_of_day(at);
}

/// A time since 1970 shows its unit by its size.
double unit_by_size(double number) { return number > 1e17 ? 1e-9 : number > 1e14 ? 1e-6 : number > 1e11 ? 1e-3 : 1; }

std::string format_time_of_day(double seconds) {
  const auto millis = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}.{:03}", millis / 3600000 % 24, millis / 60000 % 60, millis / 1000 % 60,
                     millis % 1000);
}

}  // namespace

std::optional<TimeAxis> TimeAxis::starting_at(std::string_view first, std::optional<double> unit_s, char decimal_mark) {
  if (const auto moment = read_date_time(first)) {
    return TimeAxis{Spelling::kDateTime, 1, decimal_mark, moment->whole_s, moment->fraction_s};
  }
  if (const auto moment = read_bare_time_of_day(first)) {
    return TimeAxis{Spelling::kTimeOfDay, 1, decimal_mark, moment->whole_s, moment->fraction_s};
  }
  const auto number = leading_number(first, decimal_mark);
  if (!number) return std::nullopt;
  TimeAxis axis{Spelling::kNumber, unit_s.value_or(unit_by_size(number->number)), decimal_mark};
  const auto origin = axis.parse(first);
  axis.origin_whole_s = origin.value_or(0);
  return origin ? std::optional(axis) : std::nullopt;
}

std::optional<double> TimeAxis::parse(std::string_view text, double near) const {
  const auto since_origin = [&](Moment m) { return (m.whole_s - origin_whole_s) + (m.fraction_s - origin_fraction_s); };
  if (spelling == Spelling::kNumber) {
    const auto number = leading_number(text, decimal_mark);
    const auto unit = !number ? std::nullopt : number->rest.empty() ? seconds_per_unit : seconds_per(number->rest);
    if (unit) {
      const double seconds = number->number * *unit;
      constexpr double kYear2001 = 1e9;
      return seconds - (wall_origin_s && seconds > kYear2001 ? *wall_origin_s : origin_whole_s);
    }
    const auto moment = wall_origin_s ? read_date_time(text) : std::nullopt;
    return moment ? std::optional(moment->whole_s - *wall_origin_s + moment->fraction_s) : std::nullopt;
  }
  if (const auto moment = spelling == Spelling::kDateTime ? read_date_time(text) : std::nullopt)
    return since_origin(*moment);
  const auto moment = read_bare_time_of_day(text);
  if (!moment) return std::nullopt;
  const double time = since_origin(*moment);
  return time - kDay * std::round((time - near) / kDay);
}

std::string TimeAxis::format(double time) const {
  const double seconds = origin_whole_s + origin_fraction_s + time;
  if (spelling == Spelling::kNumber || std::abs(seconds) > 1e12)
    return fmt::format("{:.3f}", seconds / seconds_per_unit);
  const double days = std::floor(seconds / kDay);
  std::string time_of_day = format_time_of_day(seconds - days * kDay);
  if (spelling == Spelling::kTimeOfDay) return time_of_day;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(static_cast<long>(days)))};
  return fmt::format("{:04}/{:02}/{:02} {}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()), time_of_day);
}

}  // namespace truewatt
