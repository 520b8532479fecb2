#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "importers/io/line_reader.hpp"

namespace truewatt {

/// Splits a file into rows of trimmed cells. The separator (comma, semicolon, tab, bar or blanks) and the decimal mark
/// are found from its opening.
class CsvReader {
 public:
  static constexpr std::size_t kMostColumns = 10000;

  explicit CsvReader(LineReader& lines);

  /// Moves to the next row that has anything in it. Lines that start with '#' count as rows.
  bool next();
  /// Makes a line that was read elsewhere the present row. False if it is blank.
  bool take(std::string_view line, bool may_continue = false);
  /// Valid until the next call of `next`.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  [[nodiscard]] std::string_view cell(std::size_t column) const { return column < cells_.size() ? cells_[column] : ""; }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] char decimal_mark() const { return decimal_mark_; }
  [[nodiscard]] const LineReader& lines() const { return lines_; }

 private:
  void split_plain(std::string_view line);
  void split_blanks(std::string_view line);
  void split_quoted(std::string_view line, bool may_continue);

  LineReader& lines_;
  char separator_ = ',';
  char decimal_mark_ = '.';
  std::vector<std::string_view> cells_;
  std::vector<std::string> unquoted_;
};

}  // namespace truewatt
