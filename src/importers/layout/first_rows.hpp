#pragma once

#include <string>
#include <vector>

#include "importers/layout/cells.hpp"
#include "importers/layout/csv_layout.hpp"

namespace truewatt {

/// The first rows of a table, by which to settle what its header leaves open.
struct FirstRows {
  CsvLayout& layout;
  const CsvRows& rows;  ///< each as wide as the header
  const LogOptions& options;
  std::string place_of_header;
  std::string place;          ///< of the first
  std::vector<double> times;  ///< per row, if there is a time column

  /// 0 where there is no number.
  [[nodiscard]] std::vector<double> numbers(std::size_t column) const {
    std::vector<double> all;
    all.reserve(rows.size());
    for (const auto& row : rows)
      all.push_back(read_number(row[column], layout.columns[column], layout.decimal_mark).value_or(0));
    return all;
  }
  /// Of the rows from `first` on.
  [[nodiscard]] double share_where(std::size_t first, const auto& holds) const {
    double count = 0;
    for (std::size_t i = first; i < rows.size(); ++i) count += holds(i) ? 1 : 0;
    return rows.size() > first ? count / static_cast<double>(rows.size() - first) : 0;
  }
  [[nodiscard]] double share_of_steps(const auto& holds) const {
    return times.empty() ? 0 : share_where(1, [&](std::size_t i) { return holds(times[i] - times[i - 1]); });
  }
  /// Whether it has numbers, and little else that is not absent.
  [[nodiscard]] bool is_numeric(std::size_t column) const {
    constexpr std::size_t kEnough = 100;
    std::size_t numbers = 0;
    std::size_t others = 0;
    for (std::size_t i = 0; i < rows.size() && numbers < others + kEnough && others < numbers + kEnough; ++i) {
      const std::string& cell = rows[i][column];
      if (!says_absent(cell))
        ++(is_value(cell) && read_number(cell, layout.columns[column], layout.decimal_mark) ? numbers : others);
    }
    return numbers > others;
  }
  [[nodiscard]] bool varies(std::size_t column) const {
    return share_where(1, [&](std::size_t i) { return rows[i][column] != rows.front()[column]; }) > 0;
  }
};

// Each throws an Error that names the flag for what it cannot settle.

/// Which columns hold power or energy, where their headers do not tell or mislead.
void settle_readings(FirstRows& first);
/// Whether a row is a whole run.
void settle_runs(FirstRows& first);
/// Which rows are which device's.
void settle_keys(FirstRows& first);

}  // namespace truewatt
