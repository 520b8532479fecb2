#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/plot/axis.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Counts anything beyond Latin and the drawing characters as two columns, so that no line wraps.
std::size_t columns_of(std::string_view text);
/// With an ellipsis if anything is lost.
std::string cut_to_columns(std::string_view text, std::size_t columns);
/// Cut, or filled up with blanks.
std::string padded_to_columns(std::string_view text, std::size_t columns);
std::vector<std::string> broken_into_lines(std::string_view text, std::size_t columns);

/// Colours as `Style::paint` takes them. Each thing has a shape of its own too, so that none is needed.
constexpr std::string_view kPowerInk = "36";
constexpr std::string_view kSecondInk = "33";
constexpr std::string_view kFaintInk = "2";
constexpr std::string_view kDotGlyph = "\u2022";
constexpr std::string_view kShadeGlyph = "\u2591";

/// A chart of watts in characters, from 0 up. What is drawn later lies on top.
class TextChart {
 public:
  /// `gutter` columns on the left are for the axis. There must be two rows at least.
  TextChart(std::size_t gutter, std::size_t columns, std::size_t rows, double peak_w);

  void fill(std::size_t column, Interval watts, std::string_view glyph, std::string_view ink);
  /// A value for each column; the line breaks where there is none.
  void line(const std::vector<std::optional<double>>& watts, std::string_view ink);
  /// Each is exactly as wide as the gutter and the columns.
  [[nodiscard]] std::vector<std::string> lines(const Style& style) const;

 private:
  struct Cell {
    std::string_view glyph = " ";
    std::string_view ink;
  };
  [[nodiscard]] std::size_t row_of(double watts) const;

  std::size_t gutter_;
  std::vector<std::vector<Cell>> rows_;  // from the bottom
  double row_w_ = kForever;
  std::size_t rows_per_tick_ = 1;
};

/// The rule and the labels below charts of this gutter and these columns, each line as wide as they are.
std::vector<std::string> text_time_axis(std::size_t gutter, std::size_t columns, Interval time, const Style& style);

}  // namespace truewatt
