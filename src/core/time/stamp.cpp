#include "core/time/stamp.hpp"
#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <utility>
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(trim(text)) {}
  [[nodiscard]] bool done() const { return text_.empty(); }

  bool skip(std::string_view any_of) {
    if (done() || any_of.find(text_.front()) == std::string_view::npos) return false;
    text_.remove_prefix(1);
    return true;
  }
  void skip_all(std::string_view any_of) {
    while (skip(any_of)) {
    }
  }

  [[nodiscard]] std::size_t digits_ahead() const {
    return std::min(text_.find_first_not_of("0123456789"), text_.size());
  }

  /// -1 unless there are between `fewest` and `most` digits.
  int digits(std::size_t fewest, std::size_t most) {
    const std::size_t count = std::min(digits_ahead(), most);
    int value = 0;
    for (const char c : text_.substr(0, count)) value = value * 10 + (c - '0');
    text_.remove_prefix(count);
    return count >= fewest ? value : -1;
  }

  double fraction() {
    double scale = 1;
    for (std::size_t i = std::min<std::size_t>(digits_ahead(), 9); i > 0; --i) scale *= 10;
    const double value = digits(0, 9) / scale;
    text_.remove_prefix(digits_ahead());
    return value;
  }

  /// Takes the next word if it starts with one of these three-letter names. Returns its position, or -1.
  int name_among(std::string_view names) {
    const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
    const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text_, is_letter) - text_.begin());
    const std::size_t at = length < 3 || length > 9 ? std::string_view::npos : names.find(lower(text_.substr(0, 3)));
    if (at == std::string_view::npos) return -1;
    text_.remove_prefix(length);
    return static_cast<int>(at / 4);
  }
  int month() { return name_among("jan feb mar apr may jun jul aug sep oct nov dec") + 1; }

  [[nodiscard]] std::string_view word() const { return text_.substr(0, text_.find(' ')); }
  void skip_word() { text_ = trim(text_.substr(word().size())); }

 private:
  std::string_view text_;
};

/// Leaves the cursor after any zone.
bool read_clock(Cursor& at, Stamp& stamp, bool may_be_compact) {
  const bool compact = may_be_compact && at.digits_ahead() == 6;
  const std::string_view marks = may_be_compact ? ":-" : ":";
  int hour = at.digits(1, 2);
  if (hour < 0 || (!compact && !at.skip(marks))) return false;
  int minute = at.digits(1, 2);
  const bool has_seconds = compact || at.skip(marks);
  int second = has_seconds ? at.digits(1, 2) : 0;
  if (at.skip(has_seconds ? ".,:" : ".,")) {
    stamp.fraction_s = at.fraction();
    if (!has_seconds) {  // a spreadsheet's minutes and seconds
      second = std::exchange(minute, std::exchange(hour, 0));
      stamp.cycle_s = 3600;
    }
  }
  if (hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 60) return false;
  at.skip_all(" \u202f");
  if (const std::string half = at.done() ? "" : lower(at.word()); half == "am" || half == "pm") {
    hour = hour % 12 + (half == "pm" ? 12 : 0);
    at.skip_word();
  }
  stamp.whole_s += hour * 3600.0 + minute * 60.0 + second;
  while (!at.done() && at.digits_ahead() == 0) {
    const auto offset = read_zone_offset(at.word());
    const bool is_other_zone = at.word().size() <= 5 && at.word().size() >= 3 && at.word().ends_with('T');
    if (!offset && !is_other_zone) break;
    if (!stamp.offset_s) stamp.offset_s = offset;
    at.skip_word();
  }
  return true;
}

bool add_date(Stamp& stamp, int year, int month, int day) {
  const auto midnight = year < 0 ? std::nullopt : seconds_of_date(year < 100 ? year + 2000 : year, month, day);
  stamp.whole_s += midnight.value_or(0);
  return midnight.has_value();
}

/// "Jul 14 08:12:53 2026", "July 14, 2026 08:12", or with no year as syslog has it.
std::optional<Stamp> read_month_first(Cursor at, int month) {
  Stamp stamp{Stamp::Spelling::kDateTime};
  at.skip_all(" .");
  const int day = at.digits(1, 2);
  at.skip_all(" ,");
  int year = at.digits_ahead() == 4 ? at.digits(4, 4) : -1;
  at.skip_all(" ,@");
  if (!read_clock(at, stamp, false)) return std::nullopt;
  if (year < 0 && at.done()) {
    stamp.spelling = Stamp::Spelling::kTimeOfDay;
    return stamp;
  }
  if (year < 0) year = at.digits(4, 4);
  return at.done() && add_date(stamp, year, month, day) ? std::optional(stamp) : std::nullopt;
}

std::optional<Stamp> read_date_time(std::string_view text) {
  Cursor at(text);
  if (at.name_among("mon tue wed thu fri sat sun") >= 0) at.skip_all(" ,");
  if (const int month = at.month()) return read_month_first(at, month);
  const std::size_t lead = at.digits_ahead();
  const bool compact = lead == 8 || (lead == 14 && trim(text).starts_with("20"));
  const bool year_first = compact || lead == 4;
  const int first = at.digits(1, year_first ? 4 : 2);
  const bool dotted = at.word().starts_with('.');
  if (first < 0 || (!compact && !at.skip("/-. "))) return std::nullopt;
  const int named = at.month();
  const int second = named > 0 ? named : at.digits(1, 2);
  if (second < 0 || (!compact && !at.skip(named > 0 ? "/-. " : "/-."))) return std::nullopt;
  const int third = year_first ? at.digits(1, 2) : at.digits(2, at.digits_ahead() == 4 ? 4 : 2);

  Stamp stamp{Stamp::Spelling::kDateTime};
  at.skip_all(" ,Tt_-:");
  if (at.done() ? compact : !read_clock(at, stamp, true) || !at.done()) return std::nullopt;
  if (year_first) return add_date(stamp, first, second, third) ? std::optional(stamp) : std::nullopt;
  Stamp day_first = stamp;
  const bool may_be_day_first = add_date(day_first, third, second, first);
  if (named > 0 || (dotted && may_be_day_first) || !add_date(stamp, third, first, second)) {
    day_first.shows = named > 0 ? DateOrder::kUnknown : DateOrder::kDayFirst;
    return may_be_day_first ? std::optional(day_first) : std::nullopt;
  }
  if (!may_be_day_first) stamp.shows = DateOrder::kMonthFirst;
  if (may_be_day_first && first != second) stamp.day_first_s = day_first.whole_s;
  return stamp;
}

}  // namespace

std::optional<double> seconds_of_date(int year, int month, int day) {
  const auto date = std::chrono::year(year) / month / day;
  if (month < 1 || day < 1 || !date.ok()) return std::nullopt;
  return kDayS * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

std::optional<double> read_zone_offset(std::string_view text) {
  // Abbreviations with several meanings, such as CST and IST, are left out.
  static constexpr auto kHours = std::to_array<std::pair<std::string_view, int>>({{"z", 0},
                                                                                  {"utc", 0},
                                                                                  {"gmt", 0},
                                                                                  {"cet", 1},
                                                                                  {"cest", 2},
                                                                                  {"eet", 2},
                                                                                  {"eest", 3},
                                                                                  {"jst", 9},
                                                                                  {"kst", 9},
                                                                                  {"est", -5},
                                                                                  {"edt", -4},
                                                                                  {"mst", -7},
                                                                                  {"mdt", -6},
                                                                                  {"pst", -8},
                                                                                  {"pdt", -7}});
  const std::string name = lower(text);
  for (const auto& [known, hours] : kHours) {
    if (name == known) return 3600.0 * hours;
  }
  Cursor at(text.substr(name.starts_with("utc") || name.starts_with("gmt") ? 3 : 0));
  const bool ahead = at.skip("+");
  if (!ahead && !at.skip("-")) return std::nullopt;
  const int hours = at.digits(1, 2);
  at.skip(":");
  const int minutes = at.done() ? 0 : at.digits(2, 2);
  if (hours < 0 || hours > 14 || minutes < 0 || minutes > 59 || !at.done()) return std::nullopt;
  return (ahead ? 1 : -1) * (hours * 3600.0 + minutes * 60.0);
}

std::optional<Stamp> read_stamp(std::string_view text, char decimal_mark) {
  constexpr std::size_t kLongestStamp = 64;
  if (text.size() > kLongestStamp) return std::nullopt;
  const auto number = leading_number(text, decimal_mark);
  const bool is_bare = number && number->rest.empty();
  if (is_bare && (number->number < 2e13 || number->number > 2.1e13)) return Stamp{.whole_s = number->number};
  if (auto stamp = read_date_time(text)) return stamp;
  Stamp stamp{Stamp::Spelling::kTimeOfDay};
  if (Cursor at(text); read_clock(at, stamp, false) && at.done()) return stamp;
  const auto unit = number ? seconds_per(number->rest) : std::nullopt;
  return number && (unit || is_bare) ? std::optional(Stamp{.whole_s = number->number, .unit_s = unit}) : std::nullopt;
}

}  // namespace truewatt
