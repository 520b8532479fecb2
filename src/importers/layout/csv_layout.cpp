#include "importers/layout/csv_layout.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/layout/cells.hpp"
#include "importers/layout/csv_dialects.hpp"
#include "importers/layout/csv_evidence.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

struct Opening {
  CsvRows rows;
  std::vector<std::size_t> line_of;
  char separator = ',';
  char decimal_mark = '.';
};

Opening rows_of_opening(const LineReader& lines) {
  constexpr std::size_t kMostRows = 3000;
  std::string_view text = lines.opening();
  if (!lines.opening_is_all() && contains(text, "\n")) text = text.substr(0, text.rfind('\n') + 1);
  LineReader copy(lines.name(), memory_bytes(std::string(text)));
  CsvReader reader(copy);
  Opening opening{{}, {}, reader.separator(), reader.decimal_mark()};
  while (opening.rows.size() < kMostRows && reader.next()) {
    opening.rows.emplace_back(reader.cells().begin(), reader.cells().end());
    opening.line_of.push_back(copy.number());
  }
  return opening;
}

std::vector<Column> describe_all(const auto& headers) {
  std::vector<Column> columns;
  columns.reserve(headers.size());
  for (const auto& header : headers) columns.push_back(describe_column(header));
  return columns;
}

bool holds_values(const std::vector<std::string>& row) { return std::ranges::any_of(row, is_value); }

/// Units may stand in a row of their own, or after each number.
void find_units_below(std::vector<Column>& columns, const std::vector<std::string>& row) {
  const bool is_data = holds_values(row);
  for (std::size_t i = 0; i < std::min(columns.size(), row.size()); ++i) {
    Column& column = columns[i];
    const auto number = leading_number(row[i], contains(row[i], ",") ? ',' : '.');
    std::string_view unit = is_data ? (number ? number->rest : "") : std::string_view(row[i]);
    if (unit.size() > 2 && contains("[(", unit.substr(0, 1))) unit = unit.substr(1, unit.size() - 2);
    if (!column.unit.empty() || unit.empty()) continue;
    if (column.role == Role::kTime && seconds_per(unit)) column.unit = unit;
    if (column.role == Role::kIgnored || column.carries_energy()) describe_by_unit(column, unit);
  }
}

/// Title lines may stand above the header. Returns the first row of data.
std::optional<std::size_t> find_header(const Opening& opening, CsvLayout& layout, bool must_fit_rows) {
  const CsvRows& rows = opening.rows;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    if (holds_values(rows[at])) continue;
    const auto fits = [&](std::size_t below) {
      return at + below >= rows.size() || rows[at + below].size() == rows[at].size();
    };
    if (must_fit_rows && (rows[at].size() == 1 || !fits(1) || !fits(2))) continue;
    layout.columns = describe_all(rows[at]);
    layout.dialect = apply_dialect(layout.columns, opening.separator);
    const std::size_t first_data =
        std::find_if(rows.begin() + static_cast<std::ptrdiff_t>(at), rows.end(), holds_values) - rows.begin();
    const bool has_row_of_units = first_data == at + 2 && rows[at + 1].size() == rows[at].size() &&
                                  std::ranges::all_of(rows[at + 1], [](auto& cell) {
                                    return cell.size() <= 10 && !contains(lower(cell), "power");
                                  });
    const bool is_followed_by_header = at + 1 < first_data && !has_row_of_units &&
                                       std::any_of(rows.begin() + static_cast<std::ptrdiff_t>(at) + 1,
                                                   rows.begin() + static_cast<std::ptrdiff_t>(first_data),
                                                   [&](auto& row) { return row.size() > rows[at].size(); });
    const bool is_narrower_than_data = first_data < rows.size() && rows[at].size() == 1 && rows[first_data].size() > 1;
    if (is_followed_by_header || is_narrower_than_data) continue;
    for (std::size_t below = at + 1; below <= first_data && below < rows.size() && layout.dialect == Dialect::kPlain;
         ++below) {
      if (below == first_data || has_row_of_units) find_units_below(layout.columns, rows[below]);
    }
    if (std::ranges::none_of(layout.columns, &Column::carries_energy)) continue;
    // In a log that lost its start, rows of data come before the first header that is left.
    const bool follows_data = at > 1 && rows[at - 1].size() == rows[at].size() && is_value(rows[at - 1].front()) &&
                              is_value(rows[at - 1].back());
    layout.header_line = follows_data ? 0 : opening.line_of[at + (has_row_of_units ? 1 : 0)];
    return follows_data ? 0 : first_data;
  }
  return std::nullopt;
}

std::optional<std::size_t> find_header(const Opening& opening, CsvLayout& layout) {
  const auto plain = find_header(opening, layout, false);
  // Prose can name power too.
  const bool fits = plain && *plain < opening.rows.size() && layout.columns.size() == opening.rows[*plain].size();
  CsvLayout other = layout;
  const auto fitting = fits ? std::nullopt : find_header(opening, other, true);
  if (!fitting || (plain && layout.dialect != Dialect::kPlain)) return plain;
  layout = std::move(other);
  return fitting;
}

/// nvidia-smi's noheader form keeps the units, so one column of watts can be only one thing.
bool name_columns_by_values(const Opening& opening, CsvLayout& layout) {
  const std::vector<std::string>& row = opening.rows[std::min<std::size_t>(1, opening.rows.size() - 1)];
  std::vector<std::string> names;
  for (const std::string& cell : row) {
    const auto number = leading_number(cell);
    const auto stamp = read_stamp(cell);
    const bool is_time = stamp && (stamp->spelling != Stamp::Spelling::kNumber || stamp->whole_s > kYear2001S);
    names.emplace_back(number && number->rest == "W"                               ? "power.draw"
                       : is_time                                                   ? "timestamp"
                       : cell.starts_with("GPU-")                                  ? "uuid"
                       : cell.starts_with("NVIDIA ") || cell.starts_with("Tesla ") ? "name"
                                                                                   : "");
  }
  if (std::ranges::count(names, "power.draw") != 1) return false;
  layout.columns = describe_all(names);
  layout.dialect = apply_dialect(layout.columns, opening.separator);
  layout.assumptions.emplace_back(
      "it has no header, so its one column of watts is taken for power.draw; name the columns with --columns if not");
  return true;
}

/// The last row above the data that is as wide as any there.
std::size_t likeliest_header(const Opening& opening, std::size_t first_data) {
  std::size_t best = 0;
  for (std::size_t at = 1; at < first_data; ++at)
    best = opening.rows[at].size() >= opening.rows[best].size() ? at : best;
  return best;
}

/// Of several time columns, one that a calendar tells is better than one that counts something.
void choose_time(CsvLayout& layout, const CsvRows& data) {
  int best = 0;
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    const std::string cell = data.empty() || i >= data.back().size()
                                 ? "0"
                                 : data[data.size() / 2].at(std::min(i, data[data.size() / 2].size() - 1));
    const auto stamp = read_time(cell, layout.decimal_mark);
    const bool is_calendar = stamp && stamp->spelling != Stamp::Spelling::kNumber;
    const bool is_date_alone =
        is_calendar && !contains(cell, ":") && stamp->whole_s == kDayS * std::floor(stamp->whole_s / kDayS);
    const bool is_named = column.role == Role::kTime || column.role == Role::kDate;
    if (is_date_alone && !layout.date) layout.date = i;
    if (column.carries_energy() || column.role >= Role::kLength || (!is_named && !is_calendar)) continue;
    const bool counts_rounds = lower(column.name) == "epoch" && stamp && stamp->whole_s < kYear2001S;
    const int rank = is_date_alone || counts_rounds || !stamp ? 1 : is_calendar || stamp->whole_s > kYear2001S ? 3 : 2;
    const bool is_finer =
        rank == 2 && best == 3 && contains(cell, std::string(1, layout.decimal_mark)) &&
        contains(lower(column.name), "elapsed") && layout.dialect == Dialect::kPlain &&
        !contains(data[data.size() / 2][layout.time.value_or(0)], std::string(1, layout.decimal_mark));
    if (rank > best || is_finer) std::tie(layout.time, best) = std::pair(i, is_finer ? 4 : rank);
  }
  if (layout.date == layout.time) layout.date.reset();
}

}  // namespace

bool is_header(const std::vector<std::string_view>& cells, char separator) {
  if (std::ranges::any_of(cells, is_value)) return false;
  std::vector<Column> columns = describe_all(cells);
  apply_dialect(columns, separator);
  return std::ranges::any_of(columns, &Column::carries_energy);
}

CsvLayout read_layout(const LineReader& lines, const LogOptions& options) {
  Opening opening = rows_of_opening(lines);
  if (opening.rows.empty())
    throw Error(lines.name() + ", line 1: the file is empty", "check that the program that writes it ran");
  CsvLayout layout{.decimal_mark = opening.decimal_mark};
  std::size_t first_data = std::ranges::find_if(opening.rows, holds_values) - opening.rows.begin();
  if (!options.columns.empty()) {
    layout.columns = describe_all(options.columns);
    layout.dialect = apply_dialect(layout.columns, ',');
    layout.header_line = first_data > 0 ? opening.line_of[first_data - 1] : 0;
    if (std::ranges::none_of(layout.columns, &Column::carries_energy))
      throw UsageError("--columns names no power or energy column", "name one like power.draw or 'gpu0 power [W]'");
  } else if (const auto found = find_header(opening, layout)) {
    first_data = *found;
  } else if (first_data > 1 || !name_columns_by_values(opening, layout)) {
    if (first_data == 0)
      throw OptionError(
          OptionError::Option::kColumns, lines.place_of(1) + ": the file starts with data, not with a header",
          opening.rows.front().size() == 1 ? "name its column, such as --columns 'power [W]'"
                                           : "name all its columns in order, such as --columns timestamp,power.draw");
    // The options or the rows may still show what is power.
    const std::size_t header = likeliest_header(opening, first_data);
    layout = {.columns = describe_all(opening.rows[header]),
              .header_line = opening.line_of[header],
              .decimal_mark = opening.decimal_mark};
  }

  CsvRows data(std::make_move_iterator(opening.rows.begin() + static_cast<std::ptrdiff_t>(first_data)),
               std::make_move_iterator(opening.rows.end()));
  std::size_t needed = 0;
  for (std::size_t i = 0; i < layout.columns.size(); ++i)
    needed = layout.columns[i].carries_energy() && needed == 0 ? i + 1 : needed;
  const bool starts_cut = layout.header_line == 0 && data.size() > 2 && lost_its_start(data[0], data[1]);
  if (starts_cut) {
    layout.header_line = opening.line_of[first_data];
    layout.assumptions.emplace_back("its first line looks cut off, and is left out");
    data.erase(data.begin());
  }
  std::erase_if(
      data, [&](const auto& row) { return row.size() < needed || !holds_values(row) || row.front().starts_with('#'); });
  for (auto& row : data) row.resize(layout.columns.size());
  layout.separator = opening.separator;
  choose_time(layout, data);
  settle_from_rows(layout, data, options, lines);
  return layout;
}

}  // namespace truewatt
