#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "importers/layout/first_rows.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool names_length(const Column& column) {
  return column.has_word(" duration runtime walltime latency dauer ") ||
         (column.has_word(" time ") &&
          column.has_word(" exec execution run wall total training inference taken epoch step iteration batch "));
}

/// A column of positive numbers that are no dates, with a name that says so if there is one.
std::optional<std::size_t> find_length(const FirstRows& first) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < first.layout.columns.size(); ++i) {
    const Column& column = first.layout.columns[i];
    if (column.role == Role::kReading ||
        (!names_length(column) && (column.role != Role::kTime || column.has_word(" epoch "))))
      continue;
    const auto is_length = [&](std::size_t row) {
      const std::string& cell = first.rows[row][i];
      const double seconds = read_length(cell, column, first.layout.decimal_mark, 1).value_or(0);
      return seconds > 0 && seconds < kYear2001S && (!contains(cell, ":") || names_length(column));
    };
    if (first.share_where(0, is_length) > 0.6 &&
        (!found || (names_length(column) && !names_length(first.layout.columns[*found]))))
      found = i;
  }
  return found;
}

/// The share of rows in which it falls.
double falls_of(const FirstRows& first, std::size_t column) {
  const Column& its = first.layout.columns[column];
  const auto value = [&](std::size_t i) {
    const std::string& cell = first.rows[i][column];
    return (its.carries_energy() ? read_number(cell, its, first.layout.decimal_mark)
                                 : read_length(cell, its, first.layout.decimal_mark))
        .value_or(0);
  };
  return first.share_where(1, [&](std::size_t i) { return value(i) < value(i - 1); });
}

/// A column such as "domain", whose rows are of a package and of its cores.
std::optional<std::size_t> find_parts(const FirstRows& first) {
  for (std::size_t i = 0; i < first.layout.columns.size(); ++i) {
    const auto names_part = [&](std::size_t row) {
      const PartName name = read_part_name(first.rows[row][i]);
      return name.is_plain && name.part != Part::kUnknown;
    };
    if (first.varies(i) && !first.is_numeric(i) && first.share_where(0, names_part) == 1) return i;
  }
  return std::nullopt;
}

/// Columns such as "start" and "end", beside a mean or an energy that is no sum so far.
bool take_starts_and_ends(FirstRows& first) {
  CsvLayout& layout = first.layout;
  const auto find_time = [&](std::string_view words) -> std::optional<std::size_t> {
    for (std::size_t i = 0; i < layout.columns.size(); ++i) {
      const auto is_time = [&](std::size_t row) {
        return read_time(first.rows[row][i], layout.decimal_mark).has_value();
      };
      if (layout.columns[i].role != Role::kReading && layout.columns[i].has_word(words) &&
          first.share_where(0, is_time) > 0.5)
        return i;
    }
    return std::nullopt;
  };
  const auto start = find_time(" start started begin from ");
  const auto end = find_time(" end ended stop finish finished to until ");
  if (!start || !end || start == end || find_parts(first) || layout.find(Role::kIdentity)) return false;
  const bool is_said = first.options.rows_are_runs == true;
  for (std::size_t i = 0; i < layout.columns.size() && !is_said; ++i) {
    const Column& column = layout.columns[i];
    if (column.carries_energy() && !is_power(column.quantity) && first.rows.size() > 3 && first.varies(i) &&
        falls_of(first, i) == 0)
      throw Error(fmt::format("{}: its rows have a start and an end, but {} only rises, as a counter does", first.place,
                              quote(column.name)),
                  "give --rows runs if each row has its own energy, or --rows moments if it holds the sum so far");
  }
  if (layout.time && layout.time != start && layout.time != end) return false;
  layout.time = start;
  layout.columns[*end].role = Role::kEnd;
  return true;
}

void find_run_names(FirstRows& first) {
  CsvLayout& layout = first.layout;
  for (std::size_t i = 0; i < layout.columns.size() && !layout.find(Role::kRunName); ++i) {
    Column& column = layout.columns[i];
    const bool is_text = first.share_where(0, [&](std::size_t row) {
      return !is_value(first.rows[row][i]) && !says_absent(first.rows[row][i]);
    }) == 1;
    if (is_text && column.role != Role::kReading && (first.varies(i) || first.rows.size() == 1))
      column.role = Role::kRunName;
  }
}

bool are_runs(const FirstRows& first, std::size_t length) {
  constexpr double kOften = 0.2;
  constexpr double kMostOfOneNodeW = 30e3;
  const CsvLayout& layout = first.layout;
  const Column& column = layout.columns[length];
  const auto energy = std::ranges::find_if(
      layout.columns, [](const Column& one) { return one.carries_energy() && !is_power(one.quantity); });
  const bool has_energy = energy != layout.columns.end();
  const auto at = static_cast<std::size_t>(energy - layout.columns.begin());
  const bool energy_falls =
      has_energy && (falls_of(first, at) >= kOften || (!first.varies(at) && first.numbers(at).front() > 0));
  if (layout.time && layout.time != length) {
    // A clock beside it. Rows that share a time are of several devices.
    const bool is_one_device = first.share_of_steps([](double step) { return step == 0; }) < 0.1 &&
                               !layout.find(Role::kIdentity) && !find_parts(first);
    return names_length(column) && is_one_device && (energy_falls || (has_energy && first.rows.size() == 1));
  }
  const double falls = falls_of(first, length);
  if (!has_energy) return names_length(column) && ((falls >= kOften && falls < 1) || !first.varies(length));
  if (first.rows.size() == 1 ||
      (falls >= kOften && falls < 1 && first.share_of_steps([](double step) { return step > 0; }) > 0))
    return true;
  if (energy_falls && falls < 1) {
    // Runs of one length, which as a clock would give absurd power.
    const double step_s =
        std::abs(first.times.empty() ? 0 : first.times.back()) / static_cast<double>(first.rows.size());
    if (names_length(column) ||
        median(first.numbers(at)) * energy->size_of(energy->unit).value_or(1) > kMostOfOneNodeW * step_s)
      return first.share_of_steps([](double step) { return step == 0; }) < 0.4 || !first.varies(length);
    return false;
  }
  const bool counts_runs = std::ranges::any_of(layout.columns, [&](const Column& one) {
    return one.has_word(" run trial rep repetition experiment benchmark ") && one.role == Role::kIgnored &&
           first.share_where(1, [&](std::size_t i) {
             return first.rows[i][&one - layout.columns.data()] != first.rows[i - 1][&one - layout.columns.data()];
           }) == 1;
  });
  // A logger keeps a pace, and has more rows.
  constexpr std::size_t kFewRows = 100;
  std::vector<double> steps;
  for (std::size_t i = 1; i < first.times.size(); ++i) steps.push_back(std::abs(first.times[i] - first.times[i - 1]));
  const bool is_uneven = steps.size() > 2 && steps.size() < kFewRows && quantile(steps, 0.2) > 0 &&
                         quantile(steps, 0.8) > 2 * quantile(steps, 0.2);
  if (!names_length(column) && !counts_runs && !is_uneven) return false;
  throw Error(
      fmt::format("{}: {} and {} move together, as they would for runs in order of size, and for a clock and a counter",
                  first.place, quote(column.name), quote(energy->name)),
      "give --rows runs if each row is a whole run, or --rows moments if it holds the sums so far");
}

}  // namespace

void settle_runs(FirstRows& first) {
  CsvLayout& layout = first.layout;
  layout.has_row_per_run = layout.find(Role::kLength).has_value();
  const std::optional<bool> said = first.options.rows_are_runs;
  if (layout.dialect == Dialect::kSacct &&
      (std::ranges::all_of(layout.readings, [&](auto i) { return layout.columns[i].only_if_named; }) ||
       !layout.has_row_per_run))
    throw Error(first.place_of_header + ": sacct rounds ConsumedEnergy, or the jobs' lengths are missing",
                "run sacct -P --format JobID,Elapsed,ConsumedEnergyRaw");
  if (layout.dialect != Dialect::kPlain || layout.values || first.rows.empty()) return;
  if (said != false && take_starts_and_ends(first)) {
    layout.has_row_per_run = true;
    return find_run_names(first);
  }
  const auto length = find_length(first);
  if (said == false && length && !layout.time) layout.time = length;
  if (said == true && !length)
    throw Error(first.place + ": no column gives the length of each run", "name it like 'duration [s]'");
  if (!length || !(said ? *said : !first.options.interval_s && are_runs(first, *length))) return;
  if (const auto parts = find_parts(first); parts && !said)
    throw Error(fmt::format("{}: each row looks like a run, but by column {} they may be parts of one that overlap",
                            first.place, quote(layout.columns[*parts].name)),
                "give each part a column of its own, or --rows runs to add up all rows");
  layout.has_row_per_run = true;
  layout.columns[*length].role = Role::kLength;
  layout.time.reset();
  find_run_names(first);
  if (!said)
    layout.assumptions.push_back(fmt::format(
        "each row is taken for a run that lasted {}, and they are laid end to end; --rows moments overrules that",
        quote(layout.columns[*length].name)));
}

}  // namespace truewatt
