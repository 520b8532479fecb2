#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/plot/text_chart.hpp"
#include "report/top/top_parts.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kTopGutter = 9;
constexpr std::size_t kNarrowestTopChart = 38;
constexpr std::size_t kLinesAroundChart = 3;  // its title, and the time axis
constexpr std::size_t kFewestChartRows = 3;
constexpr std::string_view kBusyInk = "2;33";

using ColumnMeans = std::vector<std::optional<double>>;

/// The newest is last. Columns are counted back from it.
ColumnMeans column_means(const std::deque<TopState::Past>& history, std::optional<float> TopState::Past::*field,
                         const TopView& view, std::size_t columns) {
  const std::size_t each = TopView::kIntervalsPerColumn.at(view.zoom);
  ColumnMeans means(columns);
  for (std::size_t back = 0; back < columns; ++back) {
    double sum = 0;
    double count = 0;
    for (std::size_t age = back * each; age < std::min((back + 1) * each, history.size()); ++age) {
      const std::optional<float> value = history[history.size() - 1 - age].*field;
      sum += value.value_or(0);
      count += value ? 1 : 0;
    }
    if (count > 0) means[columns - 1 - back] = sum / count;
  }
  return means;
}

double full_scale_w(const LiveDevice& live, const ColumnMeans& watts) {
  double top_w = live.state(Quantity::kPowerLimit).value_or(1);
  for (const std::optional<double>& one : watts) top_w = std::max(top_w, one.value_or(0));
  return std::max(top_w, 1.0);
}

/// Each line is exactly `width` wide.
std::vector<std::string> chart_of_device(const TopState& state, std::size_t device, const TopView& view,
                                         std::size_t width, std::size_t height, const Style& style) {
  const LiveDevice& live = state.devices[device];
  const std::size_t columns = width - kTopGutter;
  const ColumnMeans watts = column_means(state.history[device], &TopState::Past::watts, view, columns);
  const ColumnMeans busy = column_means(state.history[device], &TopState::Past::busy_percent, view, columns);
  const double top_w = full_scale_w(live, watts);
  TextChart chart(kTopGutter, columns, height - kLinesAroundChart, top_w);
  const auto limit_w = live.state(Quantity::kPowerLimit);
  for (std::size_t column = 0; column < columns; ++column) {
    if (busy[column] > 0)
      chart.fill(column, {0, limit_w.value_or(top_w) * busy[column].value_or(0) / 100}, kShadeGlyph, kBusyInk);
    if (limit_w) chart.fill(column, {*limit_w, *limit_w}, "\u00b7", kFaintInk);
  }
  chart.line(watts, kPowerInk);

  const std::string name = cut_to_columns(printable(live.device.id), width / 2);
  std::string title = "  " + style.bold(name);
  std::size_t used = 2 + columns_of(name);
  const auto key = [&](std::string_view glyph, std::string_view ink, const std::string& label) {
    if (used + 4 + label.size() > width) return;
    title += "  " + style.paint(ink, glyph) + " " + label;
    used += 4 + label.size();
  };
  key("\u2500", kPowerInk, "power");
  if (limit_w) key("\u00b7", kFaintInk, "limit");
  if (live.state(Quantity::kUtilization))
    key(kShadeGlyph, kBusyInk, limit_w && width > 60 ? "busy (100% at the limit)" : "busy");
  std::vector<std::string> lines{title + std::string(width - used, ' ')};
  std::ranges::move(chart.lines(style), std::back_inserter(lines));
  const double span_s = static_cast<double>(columns * TopView::kIntervalsPerColumn.at(view.zoom)) * state.interval_s;
  std::ranges::move(text_time_axis(kTopGutter, columns, {-span_s, 0}, style), std::back_inserter(lines));
  return lines;
}

std::size_t rows_of_charts(std::size_t devices, std::size_t across) { return (devices + across - 1) / across; }

}  // namespace

std::size_t top_charts_height(std::size_t devices, std::size_t width) {
  return rows_of_charts(devices, std::max<std::size_t>(width / kNarrowestTopChart, 1)) *
         (kLinesAroundChart + kFewestChartRows);
}

std::vector<std::string> top_charts(const TopState& state, const std::vector<std::size_t>& devices, const TopView& view,
                                    std::size_t width, std::size_t height, const Style& style) {
  constexpr std::size_t kAmpleHeight = 10;
  if (devices.empty() || width < kNarrowestTopChart || height < top_charts_height(devices.size(), width)) return {};
  std::size_t across = 1;
  while (across < std::min(devices.size(), width / kNarrowestTopChart) &&
         height / rows_of_charts(devices.size(), across) < kAmpleHeight)
    ++across;
  const std::size_t down = rows_of_charts(devices.size(), across);
  across = rows_of_charts(devices.size(), down);
  std::vector<std::string> lines(height);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    auto line = lines.begin() + static_cast<std::ptrdiff_t>(i / across * (height / down));
    for (const std::string& part : chart_of_device(state, devices[i], view, width / across, height / down, style))
      *line++ += part;
  }
  return lines;
}

std::string top_sparkline(const TopState& state, std::size_t device, const TopView& view, std::size_t width) {
  constexpr std::array kBlocks{"\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"};
  const ColumnMeans watts = column_means(state.history[device], &TopState::Past::watts, view, width);
  const double top_w = full_scale_w(state.devices[device], watts);
  std::string line;
  for (const std::optional<double>& one : watts)
    line += one ? kBlocks.at(std::lround(std::clamp(8 * *one / top_w, 1.0, 8.0)) - 1) : " ";
  return line;
}

}  // namespace truewatt
