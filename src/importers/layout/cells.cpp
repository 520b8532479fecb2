#include "importers/layout/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/stamp.hpp"

namespace truewatt {
namespace {

/// `plain` is room for a copy of the cell.
std::optional<NumberAndRest> number_in(std::string_view cell, const Column& column, char decimal_mark,
                                       std::string& plain) {
  if (column.own_decimal_mark)
    return leading_number(plain = ungrouped(cell, *column.own_decimal_mark), *column.own_decimal_mark);
  const auto number = leading_number(cell, decimal_mark);
  if (!number || number->rest.empty() || column.size_of(number->rest)) return number;
  // A spreadsheet leaves what it does not take for a number as it was.
  if (number->rest.starts_with('.') && !column.has_decimal_commas && !contains(cell, ",")) return leading_number(cell);
  return leading_number(plain = ungrouped(cell, decimal_mark), decimal_mark);
}

}  // namespace

std::size_t tail_of(std::string_view cell) {
  const std::size_t mark = cell.find_last_of(".,");
  return mark == std::string_view::npos ? cell.size() : 100 + cell.size() - mark;
}

bool is_value(std::string_view cell) {
  const auto number = leading_number(cell, contains(cell, ",") ? ',' : '.');
  return (number && number->rest.size() <= 3) || read_stamp(cell) ||
         (number && cell.find_first_not_of("0123456789.,") == std::string_view::npos);
}

bool says_absent(std::string_view cell) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"n/a", "na", "-", "--", "nan", "null", "none", "err!", "#n/a", "unavailable", "unknown", "undefined"});
  const bool is_list = cell.size() > 1 && cell[1] >= '0' && cell[1] <= '9';
  return cell.empty() || (cell.front() == '[' && !is_list) || lower(cell).starts_with("n/a") ||
         std::ranges::count(kWords, lower(cell)) > 0;
}

std::optional<double> read_status(std::string_view cell, Quantity quantity, char decimal_mark) {
  if (quantity == Quantity::kClockEvents) {
    std::uint64_t bits = 0;
    const bool good = cell.starts_with("0x") &&
                      std::from_chars(cell.data() + 2, cell.data() + cell.size(), bits, 16).ec == std::errc{};
    return good ? std::optional(static_cast<double>(bits & 0xFFFFFFFFU)) : std::nullopt;
  }
  if (quantity == Quantity::kPerformanceState && cell.starts_with('P')) cell.remove_prefix(1);
  const auto number = leading_number(cell, decimal_mark);
  return number ? std::optional(number->number) : std::nullopt;
}

std::string ungrouped(std::string_view cell, char decimal_mark) {
  std::string plain;
  const auto is_digit = [&](std::size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  for (std::size_t at = 0; at < cell.size(); ++at) {
    const std::size_t next =
        std::min(cell.find_first_not_of(decimal_mark == '.' ? ",' \u00a0\u202f" : ".' \u00a0\u202f", at), cell.size());
    if (next > at && at > 0 && is_digit(next) && is_digit(next + 1) && is_digit(next + 2) && !is_digit(next + 3))
      at = next;
    plain += cell[at];
  }
  return plain;
}

std::optional<Stamp> read_time(std::string_view cell, char decimal_mark) {
  auto stamp = read_stamp(cell, decimal_mark);
  if (!stamp && decimal_mark != '.') stamp = read_stamp(cell);
  return stamp ? stamp : read_stamp(ungrouped(cell, decimal_mark), decimal_mark);
}

std::optional<double> read_number(std::string_view cell, const Column& column, char decimal_mark) {
  std::string plain;
  const auto number = number_in(cell, column, decimal_mark, plain);
  return number ? std::optional(number->number) : std::nullopt;
}

std::optional<double> read_length(std::string_view cell, const Column& column, char decimal_mark,
                                  std::optional<double> unit_s) {
  if (std::ranges::count(cell, ':') != 2) {
    std::string plain;
    const auto number = number_in(cell, column, decimal_mark, plain);
    const auto size = !number                 ? std::nullopt
                      : !number->rest.empty() ? seconds_per(number->rest)
                                              : unit_s.value_or(seconds_per(column.unit).value_or(1));
    return number && size ? std::optional(number->number * *size) : std::nullopt;
  }
  const std::size_t dash = cell.find('-');
  const auto days = dash == std::string_view::npos ? 0 : parse_number(cell.substr(0, dash));
  double seconds = 0;
  for (const std::string& part : split(cell.substr(dash + 1), ':')) {
    const auto number = leading_number(part, contains(part, ",") ? ',' : '.');
    if (!days || !number || !number->rest.empty()) return std::nullopt;
    seconds = 60 * seconds + number->number;
  }
  return seconds + days.value_or(0) * kDayS;
}

std::optional<double> read_reading(std::string_view cell, const Column& column, char decimal_mark) {
  std::string plain;
  const auto number = number_in(cell, column, decimal_mark, plain);
  const auto size = number ? column.size_of(number->rest.empty() ? column.unit : number->rest) : std::nullopt;
  return number && size ? std::optional(number->number * *size) : std::nullopt;
}

}  // namespace truewatt
