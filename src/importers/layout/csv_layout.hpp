#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>
#include "importers/io/line_reader.hpp"
#include "importers/layout/columns.hpp"
#include "importers/layout/csv_dialects.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

using CsvRows = std::vector<std::vector<std::string>>;

/// A column that tells which device a row is of.
struct RowKey {
  std::size_t column = 0;
  bool is_in_id = true;  ///< false if the others say as much
};

/// Which columns of a CSV log matter, and what they hold.
struct CsvLayout {
  Dialect dialect = Dialect::kPlain;
  std::vector<Column> columns;
  std::size_t header_line = 0;  ///< the last line that is no data; 0 if there is none
  std::optional<std::size_t> time;
  std::optional<std::size_t> date;  ///< where the time column holds only the time of day
  std::vector<std::size_t> readings;
  std::vector<RowKey> keys;
  /// Where one column holds all kinds of values: that column, the key that names each row's, and the units.
  std::optional<std::size_t> values;
  std::optional<std::size_t> metric;
  std::optional<std::size_t> units;
  bool has_row_per_run = false;
  char separator = ',';
  char decimal_mark = '.';
  bool newest_first = false;
  std::size_t turns = 1;  ///< devices whose rows come in turn, with nothing to tell them apart
  std::size_t first_turn = 0;
  double poll_gap_s = 0;  ///< a longer wait between such rows starts a new round; 0 if none does
  std::vector<std::string> assumptions;

  [[nodiscard]] bool from_nvidia_smi() const { return dialect == Dialect::kNvidiaSmi; }
  [[nodiscard]] bool is_key(std::size_t column) const { return std::ranges::count(keys, column, &RowKey::column) > 0; }
  [[nodiscard]] std::optional<std::size_t> find(Column::Role role) const {
    const auto found = std::ranges::find(columns, role, &Column::role);
    return found == columns.end() ? std::nullopt : std::optional<std::size_t>(found - columns.begin());
  }
};

/// From the file's opening, which it leaves unread. Throws an Error if there is no usable header.
CsvLayout read_layout(const LineReader& lines, const LogOptions& options);
/// Whether these cells are a header that names power or energy.
bool is_header(const std::vector<std::string_view>& cells, char separator);

}  // namespace truewatt
