#include "report/plot/text_chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

std::size_t columns_of_byte(unsigned char byte) { return (byte & 0xC0U) == 0x80 ? 0 : byte > 0xE2 ? 2 : 1; }

}  // namespace

std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (const char byte : text) columns += columns_of_byte(byte);
  return columns;
}

std::string cut_to_columns(std::string_view text, std::size_t columns) {
  if (columns_of(text) <= columns) return std::string(text);
  if (columns == 0) return "";
  std::size_t end = 0;
  for (std::size_t used = columns_of_byte(text.front()); used < columns;) used += columns_of_byte(text[++end]);
  return std::string(text.substr(0, end)) + "\u2026";
}

std::string padded_to_columns(std::string_view text, std::size_t columns) {
  const std::string cut = cut_to_columns(text, columns);
  return cut + std::string(columns - columns_of(cut), ' ');
}

std::vector<std::string> broken_into_lines(std::string_view text, std::size_t columns) {
  std::vector<std::string> lines;
  for (const std::string& word : words_of(text)) {
    if (lines.empty() || columns_of(lines.back()) + 1 + columns_of(word) > columns) {
      lines.push_back(cut_to_columns(word, columns));
    } else {
      lines.back() += " " + word;
    }
  }
  return lines;
}

TextChart::TextChart(std::size_t gutter, std::size_t columns, std::size_t rows, double peak_w)
    : gutter_(gutter), rows_(rows, std::vector<Cell>(columns)) {
  // Round values must fall on whole rows. Of the spacings that allow it, this takes the one that wastes least height.
  constexpr std::size_t kMostRowsPerTick = 5;
  for (std::size_t per_tick = rows > 4 ? 2 : 1; per_tick <= std::min(kMostRowsPerTick, rows - 1); ++per_tick) {
    const auto each = static_cast<double>(per_tick);
    const double row_w = round_step(peak_w * each / (static_cast<double>(rows) - 0.6)) / each;
    if (row_w < row_w_) std::tie(row_w_, rows_per_tick_) = std::pair(row_w, per_tick);
  }
}

std::size_t TextChart::row_of(double watts) const {
  return std::lround(std::clamp(watts / row_w_, 0.0, static_cast<double>(rows_.size() - 1)));
}

void TextChart::fill(std::size_t column, Interval watts, std::string_view glyph, std::string_view ink) {
  for (std::size_t row = row_of(watts.start); row <= row_of(watts.end); ++row) rows_[row].at(column) = {glyph, ink};
}

void TextChart::line(const std::vector<std::optional<double>>& watts, std::string_view ink) {
  for (std::size_t column = 0; column < watts.size(); ++column) {
    if (!watts[column]) continue;
    const double now_w = watts[column].value_or(0);
    const std::size_t to = row_of(now_w);
    const std::size_t from = row_of(column > 0 ? watts[column - 1].value_or(now_w) : now_w);
    for (std::size_t row = std::min(from, to); row <= std::max(from, to); ++row)
      rows_[row].at(column) = {"\u2502", ink};
    rows_[from][column].glyph = to > from ? "\u2518" : "\u2510";
    rows_[to][column].glyph = to == from ? "\u2500" : to > from ? "\u250c" : "\u2514";
  }
}

std::vector<std::string> TextChart::lines(const Style& style) const {
  const AxisTicks axis =
      power_ticks(row_w_ * static_cast<double>(rows_.size() - 1), row_w_ * static_cast<double>(rows_per_tick_));
  std::vector<std::string> out;
  for (std::size_t row = rows_.size(); row-- > 0;) {
    const bool has_tick = row % rows_per_tick_ == 0 && row / rows_per_tick_ < axis.ticks.size();
    const std::string label =
        has_tick ? axis.ticks[row / rows_per_tick_].label + " " + axis.unit + " \u2524" : "\u2502";
    std::string& line = out.emplace_back(style.dim(fmt::format("{:>{}}", cut_to_columns(label, gutter_), gutter_)));
    for (auto cell = rows_[row].begin(); cell != rows_[row].end();) {
      const std::string_view ink = cell->ink;
      std::string run;
      for (; cell != rows_[row].end() && cell->ink == ink; ++cell) run += cell->glyph;
      line += ink.empty() ? run : style.paint(ink, run);
    }
  }
  return out;
}

std::vector<std::string> text_time_axis(std::size_t gutter, std::size_t columns, Interval time, const Style& style) {
  constexpr double kColumnsPerTick = 9;
  const AxisTicks axis = time_ticks(time, static_cast<double>(columns) / kColumnsPerTick);
  std::vector<std::string> rule(columns, "\u2500");
  std::string labels;
  for (const auto& [place, number] : axis.ticks) {
    const auto column = static_cast<std::size_t>(std::clamp(
        (place - time.start) / time.length() * static_cast<double>(columns), 0.0, static_cast<double>(columns - 1)));
    rule[column] = "\u252c";
    const std::string label = number + " " + axis.unit;
    if (label.size() > columns) continue;
    const std::size_t start = std::min(gutter + column - number.size() / 2, gutter + columns - label.size());
    if (start > labels.size()) labels += std::string(start - labels.size(), ' ') + label;
  }
  return {style.dim(std::string(gutter - 1, ' ') + "\u2514" + join(rule, "")),
          style.dim(padded_to_columns(labels, gutter + columns))};
}

}  // namespace truewatt
