#pragma once

#include <string>
#include <vector>
#include "importers/common/log_builder.hpp"

namespace truewatt {

/// The columns of a table whose cells are single words, as its last header named them.
class WordTable {
 public:
  /// Takes a header. Leading marks, and the date and time that `LogBuilder::next_line` takes off rows, are dropped.
  void name_columns(std::string_view header);
  /// Takes a row. False if there is no header yet, or if the row is cut off, which is then counted.
  bool take_row(std::vector<std::string> words, LogBuilder& builder);

  [[nodiscard]] bool has(std::string_view name) const;
  /// In any letter case. Empty if there is no such column.
  [[nodiscard]] std::string_view cell(std::string_view name) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string> row_;
};

}  // namespace truewatt
