#include "report/plot/text_plot.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/plot/text_chart.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kRangeGlyph = ":";

class TextFigure {
 public:
  TextFigure(const PowerPlot& plot, std::size_t width, const Style& style, const PowerCurve* truth)
      : plot_(plot), width_(std::max(width, kNarrowestTextPlot)), style_(style), truth_(truth) {
    for (const PlotStrip& strip : plot.strips)
      gutter_ = std::max(gutter_, std::min(columns_of(strip.name) + 2, width_ / 5));
    edges_ = edges_across(plot.time, width_ - gutter_);
    panel_ = panel_between(plot.subjects.front().devices, edges_);
  }

  std::string draw(std::size_t rows) {
    heading();
    legend();
    chart(rows);
    for (const PlotStrip& one : plot_.strips) strip(one);
    for (const std::string& line : text_time_axis(gutter_, width_ - gutter_, plot_.time, style_)) add(line);
    if (plot_.title.empty()) return out_;
    if (!plot_.strips.empty()) add("");
    for (const PlotStrip& one : plot_.strips) paragraph(cut_to_columns(one.name, width_ / 2) + ": " + one.figure);
    for (const std::string& note : plot_.notes) paragraph(note);
    return out_;
  }

 private:
  void add(const std::string& line) { out_ += line.substr(0, line.find_last_not_of(' ') + 1) + "\n"; }
  void paragraph(const std::string& text) {
    for (const std::string& line : broken_into_lines(text, width_)) add(line);
  }

  void heading() {
    const std::string stamps = plot_.stamps.empty() ? "" : "[" + join(plot_.stamps, ", ") + "] ";
    if (plot_.title.empty() && stamps.empty()) return;
    add((stamps.empty() ? "" : style_.alert(stamps)) +
        style_.bold(cut_to_columns(plot_.title, width_ - stamps.size())));
    if (plot_.title.empty()) return;
    paragraph(plot_.summary);
    add("");
  }

  void legend() {
    std::string line = cut_to_columns(plot_.subjects.front().label, width_);
    std::size_t used = columns_of(line);
    const auto entry = [&](std::string_view glyph, std::string_view ink, const std::string& label) {
      if (used + 5 + label.size() > width_) add(std::exchange(line, "")), used = 0;
      line += (used > 0 ? "   " : "") + style_.paint(ink, glyph) + " " + label;
      used += (used > 0 ? 5 : 2) + label.size();
    };
    if (truth_ != nullptr) entry(kShadeGlyph, kFaintInk, "true power");
    entry("\u2500", kPowerInk, "estimate");
    if (truth_ == nullptr) entry(kShadeGlyph, kPowerInk, "95% band");
    entry(kDotGlyph, kSecondInk, "readings");
    if (panel_.hides_swings) entry(kRangeGlyph, kFaintInk, "range within a column");
    add(line);
  }

  void chart(std::size_t rows) {
    const std::size_t columns = width_ - gutter_;
    TextChart drawn(gutter_, columns, rows, panel_.peak_w());
    std::vector<std::optional<double>> watts(columns);
    const auto column_of = [&](const PlotStep& step) {
      return static_cast<std::size_t>(std::ranges::lower_bound(edges_, step.time.start) - edges_.begin());
    };
    for (const PlotStep& step : panel_.steps) {
      const std::size_t column = column_of(step);
      watts[column] = step.watts;
      if (panel_.hides_swings) drawn.fill(column, step.extremes_w, kRangeGlyph, kFaintInk);
      if (truth_ == nullptr) {
        drawn.fill(column, step.band_w, kShadeGlyph, kPowerInk);
      } else {
        drawn.fill(column, {0, truth_->energy(step.time.start, step.time.end) / step.time.length()}, kShadeGlyph,
                   kFaintInk);
      }
      drawn.fill(column, {step.raw_w, step.raw_w}, kDotGlyph, kSecondInk);
    }
    drawn.line(watts, kPowerInk);
    for (const std::string& line : drawn.lines(style_)) add(line);
  }

  void strip(const PlotStrip& shown) {
    constexpr std::array kBlocks{" ", "\u2581", "\u2582", "\u2583", "\u2584"};
    std::string blocks;
    for (const double share : shown.coverage(edges_))
      blocks += kBlocks.at(share > 0 ? std::max(std::lround(4 * share), 1L) : 0);
    const std::string name = cut_to_columns(shown.name, gutter_ - 2);
    add(std::string(gutter_ - 2 - columns_of(name), ' ') + name + style_.dim(" \u2502") + blocks);
  }

  const PowerPlot& plot_;
  std::size_t width_;
  const Style& style_;
  const PowerCurve* truth_;
  std::size_t gutter_ = 9;
  std::vector<double> edges_;
  PlotPanel panel_;
  std::string out_;
};

}  // namespace

std::string render_text_plot(const PowerPlot& plot, std::size_t width, std::size_t rows, const Style& style,
                             const PowerCurve* truth) {
  return TextFigure(plot, width, style, truth).draw(rows);
}

}  // namespace truewatt
