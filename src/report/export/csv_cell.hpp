#pragma once

#include <string>

#include "core/base/text.hpp"

namespace truewatt {

/// Stays one cell, and stays text in a spreadsheet.
inline std::string text_cell(std::string_view text) {
  std::string cell = printable(text);
  if (cell.find_first_of("=+-@") == cell.find_first_not_of(' ') && !trim(cell).empty()) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted += c == '"' ? std::string("\"\"") : std::string(1, c);
  return quoted + "\"";
}

}  // namespace truewatt
