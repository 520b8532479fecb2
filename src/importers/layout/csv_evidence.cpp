#include "importers/layout/csv_evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/time/clock_text.hpp"
#include "importers/layout/first_rows.hpp"

namespace truewatt {
namespace {

std::vector<double> times_of(const CsvLayout& layout, const CsvRows& rows) {
  std::vector<double> times;
  if (!layout.time) return times;
  std::optional<TimeAxis> axis;
  for (const auto& row : rows) {
    const auto stamp = read_time(row[*layout.time], layout.decimal_mark);
    if (stamp && !axis) axis = TimeAxis::starting_at(*stamp, seconds_per(layout.columns[*layout.time].unit));
    const double last = times.empty() ? 0 : times.back();
    times.push_back(stamp && axis ? axis->time_of(*stamp, last).value_or(last) : last);
  }
  return times;
}

void settle_time(FirstRows& first) {
  if (!first.layout.time || first.rows.size() < 3) return;
  first.layout.newest_first =
      first.share_of_steps([](double step) { return step <= 0; }) == 1 && first.times.back() < 0;
  const Column& column = first.layout.columns[*first.layout.time];
  const auto stamp = read_stamp(first.rows.front()[*first.layout.time], first.layout.decimal_mark);
  if (!stamp || stamp->spelling != Stamp::Spelling::kNumber || stamp->unit_s || stamp->whole_s > kYear2001S ||
      !column.unit.empty() || first.options.time_unit_s)
    return;
  const double length = std::abs(first.times.back());
  const bool is_users_own = first.layout.dialect == Dialect::kPlain || first.layout.from_nvidia_smi();
  const bool may_be_millis = is_users_own && first.share_of_steps([](double step) {
    return step == std::round(step) && (step == 0 || std::abs(step) >= 10);
  }) == 1 && length > 0;
  const bool may_be_days =
      stamp->whole_s > 36000 && stamp->whole_s < 60000 && length < 0.005 * static_cast<double>(first.rows.size());
  if (!may_be_millis && !may_be_days) return;
  throw Error(
      fmt::format("{}: column {} has no unit, and could be in seconds or in {}", first.place, quote(column.header),
                  may_be_days ? "a spreadsheet's days" : "milliseconds"),
      fmt::format("give --time-unit s or --time-unit {}, or add the unit to the header", may_be_days ? "days" : "ms"));
}

/// Volts times amperes bound the watts, and a GPU or CPU draws neither a few milliwatts nor many kilowatts.
std::string evident_power_unit(const FirstRows& first, std::size_t at) {
  const double usual = median(first.numbers(at));
  const auto usual_of = [&](std::initializer_list<std::string_view> names) {
    for (std::size_t i = 0; i < first.layout.columns.size(); ++i) {
      const auto starts = [&](std::string_view name) { return lower(first.layout.columns[i].name).starts_with(name); };
      if (!first.layout.columns[i].carries_energy() && std::ranges::any_of(names, starts))
        return median(first.numbers(i));
    }
    return 0.0;
  };
  const double apparent = usual_of({"volt", "spannung"}) * usual_of({"current", "amp", "strom"});
  if (usual > 0.2 * apparent && usual < 1.1 * apparent && usual < 5000) return "W";
  const DeviceKind kind = kind_of_device(first.layout.columns[at].device);
  if (kind != DeviceKind::kGpu && kind != DeviceKind::kCpu) return "";
  return usual >= 15 && usual < 900 ? "W" : usual > 15e3 && usual < 900e3 ? "mW" : "";
}

void settle_unit(FirstRows& first, std::size_t at) {
  Column& column = first.layout.columns[at];
  const LogOptions& options = first.options;
  const bool is_named = options.names(column.name);
  const auto tells_as_much = [&](const Column& other) {
    return other.carries_energy() && other.device == column.device &&
           (!other.unit.empty() || (is_power(other.quantity) && &other > &column));
  };
  if (column.size_of(options.unit)) {
    column.unit = options.unit;
  } else if (const std::string unit = is_power(column.quantity) ? evident_power_unit(first, at) : ""; !unit.empty()) {
    column.unit = unit;
    first.layout.assumptions.push_back(fmt::format(
        "column {} has no unit, and its values suit only {}; --unit overrules that", quote(column.name), unit));
  } else if (!is_named && (!options.named.empty() || !options.unit.empty() ||
                           std::ranges::any_of(first.layout.columns, tells_as_much))) {
    column.set_aside(ColumnUse::kNoUnit);
  } else if (!first.rows.empty()) {
    throw Error(fmt::format("{}: column {} has no unit, and a usual value is {}", first.place, quote(column.header),
                            significant(median(first.numbers(at)), 3)),
                fmt::format("give the unit that its logger uses, such as --unit {}, or add it to the header",
                            is_power(column.quantity) ? "W or --unit mW" : "J or --unit kWh"));
  }
}

/// Whether the energy in each row is about that of the device's power since the row before.
std::optional<bool> suits_power(const FirstRows& first, std::size_t at) {
  const std::vector<Column>& columns = first.layout.columns;
  const auto power = std::ranges::find_if(columns, [&](const Column& one) {
    return one.carries_energy() && is_power(one.quantity) && one.device == columns[at].device && !one.unit.empty();
  });
  if (power == columns.end() || first.times.empty() || !first.layout.keys.empty() || first.layout.turns > 1)
    return std::nullopt;
  const double step_s = std::abs(first.times.back()) / static_cast<double>(first.rows.size() - 1);
  const double by_power = mean(first.numbers(static_cast<std::size_t>(power - columns.begin()))) *
                          power->size_of(power->unit).value_or(1) * step_s;
  const double stated = mean(first.numbers(at)) * columns[at].size_of(columns[at].unit).value_or(1);
  return stated > by_power / 2 && stated < 2 * by_power;
}

/// A counter seldom falls.
void settle_counter(FirstRows& first, std::size_t at) {
  constexpr std::size_t kMostTurns = 16;
  CsvLayout& layout = first.layout;
  Column& column = layout.columns[at];
  const std::vector<double> values = first.numbers(at);
  // As if so many counters had their rows in turn.
  const auto share_of_falls = [&](std::size_t turns) {
    double falls = 0;
    double steps = 0;
    std::map<std::string, double> last;
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::string device = std::to_string(i % turns);
      for (const RowKey& key : layout.keys) (device += '\n') += first.rows[i][key.column];
      const double before = values[i] > 0 ? std::exchange(last[device], values[i]) : 0;
      steps += before > 0 ? 1 : 0;
      // One that restarts falls to nearly nothing.
      falls += before > 0 && (layout.newest_first ? values[i] > before : values[i] < before)
                   ? (values[i] < before / 20 ? 0.5 : 1)
                   : 0;
    }
    return falls / std::max(steps, 4.0);
  };
  if (share_of_falls(layout.turns) < 0.25) return;
  for (std::size_t turns = 2; turns <= kMostTurns && 8 * turns <= values.size() && layout.turns == 1; ++turns) {
    if (share_of_falls(turns) > 0 || values[turns] == values[0]) continue;
    throw Error(fmt::format("{}: column {} looks like {} counters that have their rows in turn", first.place,
                            quote(column.name), turns),
                fmt::format("give --by with the column that names them, or else --gpu-count {}; if each row has the "
                            "energy since the one before, give --per-interval",
                            turns));
  }
  if (suits_power(first, at) == false) return column.set_aside(ColumnUse::kUnclear);
  column.per_interval = true;
  layout.assumptions.push_back(fmt::format(
      "column {} often falls, so each value is taken for the energy since the row before", quote(column.name)));
}

/// "1.234" is a whole number if "468" stands beside it and all points have three digits after them, or if the file
/// has decimal commas. Likewise "1,234".
void settle_spelling(FirstRows& first, std::size_t at) {
  Column& column = first.layout.columns[at];
  const auto share_with = [&](const auto& holds) {
    return first.share_where(0, [&](std::size_t row) { return holds(first.rows[row][at]); });
  };
  column.has_decimal_commas =
      first.layout.decimal_mark == ',' && share_with([](auto& cell) { return contains(cell, ","); }) > 0;
  if (!column.carries_energy()) return;
  for (const char mark : {'.', ','}) {
    const char other = mark == '.' ? ',' : '.';
    const auto is_grouped = [&](const std::string& cell) {
      const std::size_t place = cell.find(mark);
      return place >= 1 && place <= 3 && cell.front() != '0' && !contains(cell, {&other, 1}) &&
             !contains(ungrouped(cell, other), {&mark, 1});
    };
    const auto has_fraction = [&](const std::string& cell) {
      return cell.find_first_of(".,") != std::string::npos && !is_grouped(cell);
    };
    if (std::ranges::any_of(first.rows, [&](const auto& row) { return has_fraction(row[at]); }) ||
        share_with(is_grouped) == 0)
      continue;
    const bool has_hundreds =
        share_with([](auto& cell) { return cell.size() == 3 && parse_number(cell).value_or(0) >= 100; }) > 0;
    const bool stays_low = share_with([&](auto& cell) { return is_grouped(cell) && cell.find(mark) > 1; }) == 0;
    if ((has_hundreds && stays_low) || (mark == '.' && first.layout.decimal_mark == ','))
      column.own_decimal_mark = other;
    const bool has_dotted_dates =
        first.layout.time &&
        std::ranges::count(first.rows.front()[first.layout.date.value_or(*first.layout.time)], '.') > 1;
    if (mark == '.' && !column.own_decimal_mark && has_dotted_dates && stays_low && first.layout.separator == ';' &&
        first.layout.dialect == Dialect::kPlain) {
      throw Error(fmt::format("{}: the points in column {} could stand between thousands or before decimals",
                              first.place, quote(column.name)),
                  "save it without marks between thousands, or with decimal commas");
    }
  }
}

}  // namespace

void settle_from_rows(CsvLayout& layout, const CsvRows& rows, const LogOptions& options, const LineReader& lines) {
  FirstRows first{layout,
                  rows,
                  options,
                  lines.place_of(layout.header_line),
                  lines.place_of(layout.header_line + 1),
                  times_of(layout, rows)};
  for (std::size_t i = 0; i < layout.columns.size(); ++i) settle_spelling(first, i);
  settle_readings(first);
  settle_runs(first);
  if (!layout.has_row_per_run) {
    settle_keys(first);
    settle_time(first);
  }
  for (const std::size_t i : layout.readings) {
    Column& column = layout.columns[i];
    if (!column.carries_energy() || (column.only_if_named && !options.names(column.name)) || layout.values == i)
      continue;
    if (column.unit.empty()) settle_unit(first, i);
    if (layout.dialect != Dialect::kPlain || layout.has_row_per_run) continue;
    column.per_interval = column.per_interval || options.per_interval;
    if (column.quantity == Quantity::kEnergy && !column.per_interval) settle_counter(first, i);
  }
}

bool lost_its_start(const std::vector<std::string>& first, const std::vector<std::string>& second) {
  if (first.size() < second.size())
    return second.size() > 1 && (first.size() > 1 || !read_stamp(first.front()) || first.front().size() < 8);
  const auto stamp = read_stamp(second.front());
  const bool has_fixed_width = stamp && (stamp->spelling != Stamp::Spelling::kNumber || stamp->whole_s > kYear2001S);
  if (!has_fixed_width || first.front().size() >= second.front().size()) return false;
  const auto time = TimeAxis::starting_at(*stamp, std::nullopt).parse(first.front());
  return !time || std::abs(*time) > kDayS || read_stamp(first.front()).value_or(*stamp).spelling != stamp->spelling;
}

}  // namespace truewatt
