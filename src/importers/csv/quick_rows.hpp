#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include "importers/layout/csv_layout.hpp"

namespace truewatt {

/// One line of a block. Unless `is_plain`, only `line` is set, and the general reader must look at it.
struct QuickRow {
  std::string_view line;
  double whole_s = 0;
  double fraction_s = 0;
  std::uint64_t identity = 0;     ///< a hash of the cells that name the device
  std::uint32_t time_length = 0;  ///< if the line starts with its time
  bool is_dated = false;
  bool is_plain = false;

  /// Of a plain row, while its block is being taken.
  [[nodiscard]] std::optional<double> status(std::size_t column, Quantity quantity) const;
};

struct QuickRows {
  std::span<const QuickRow> rows;
  /// One per reading column and row, in watts or joules, with NaN for an absent one. Most values of a status are
  /// never looked at, so those are left in their cells.
  std::span<const double> values;
};
using TakeQuickRows = std::function<void(const QuickRows&)>;

/// Reads the bulk of a comma-separated log on several threads, and hands its blocks to `take` one at a time and in
/// order. It knows only the usual spellings, and leaves the file's last piece unread.
void read_quick_rows(LineReader& lines, const CsvLayout& layout, const TakeQuickRows& take);

}  // namespace truewatt
