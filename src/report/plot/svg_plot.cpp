#include "report/plot/svg_plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.hpp"
#include "report/plot/axis.hpp"
#include "report/plot/text_chart.hpp"

namespace truewatt {
namespace {

// Blue and orange stay apart for the colour-blind, and differ enough in lightness for grey print. Nothing is
// transparent, since many publishers' formats cannot hold that.
constexpr std::string_view kEstimateLine = R"(fill="none" stroke="#004c8c" stroke-width="0.7")";
constexpr std::string_view kReadingsLine = R"(fill="none" stroke="#e69f00" stroke-width="1.1")";
constexpr std::string_view kBandArea = R"(fill="#9ecbeb")";
constexpr std::string_view kExtremesArea = R"(fill="#e2e2e2")";
constexpr std::string_view kAxisLine = R"(fill="none" stroke="#000" stroke-width="0.5")";
constexpr std::string_view kGridLine = R"(fill="none" stroke="#d9d9d9" stroke-width="0.3")";
/// By how much of the time a region runs, from none to all.
constexpr std::array kStripGreys{"#f2f2f2", "#c4c4c4", "#969696", "#686868", "#3a3a3a"};

constexpr double kLetterPt = 4.2;  // on average; the viewer chooses the font
constexpr double kTextLinePt = 11;

std::string xml_text(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // XML forbids these two characters, even as references.
    if (text.substr(i, 3) == "\xef\xbf\xbe" || text.substr(i, 3) == "\xef\xbf\xbf") {
      out += "\ufffd";
      i += 2;
    } else {
      out += contains("&<>\"", text.substr(i, 1)) ? fmt::format("&#{};", int{text[i]}) : std::string(1, text[i]);
    }
  }
  return out;
}

/// Draws from the top down. All lengths are in points.
class SvgFigure {
 public:
  SvgFigure(const PowerPlot& plot, double width) : plot_(plot), width_(width), right_(width - 8) {
    for (const PowerPlot::Subject& subject : plot.subjects)
      panels_.push_back(finest_panel(subject.devices, plot.time, static_cast<std::size_t>(1.5 * (right_ - kLeft))));
    const std::size_t digits = time_ticks(plot.time, 8).ticks.back().label.size();
    times_ = time_ticks(plot.time, (right_ - kLeft) / std::max(36.0, kLetterPt * static_cast<double>(digits + 4)));
  }

  std::string draw() {
    heading();
    legend();
    // Parts share one scale, so that they can be compared at a glance.
    double parts_w = 0;
    for (std::size_t i = 1; i < panels_.size(); ++i) parts_w = std::max(parts_w, panels_[i].peak_w());
    const double height = std::clamp(0.3 * width_, 90.0, 220.0);
    for (std::size_t i = 0; i < panels_.size(); ++i)
      panel(panels_[i], plot_.subjects[i].label, i == 0 ? panels_[i].peak_w() : parts_w,
            i == 0 ? height : std::max(0.35 * height, 46.0));
    for (const PlotStrip& one : plot_.strips) strip(one);
    time_axis();
    for (const std::string& note : plot_.notes) paragraph(note, R"( fill="#444")");
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" class="truewatt-plot" width="{0:.1f}pt" height="{1:.1f}pt" )"
        R"(viewBox="0 0 {0:.1f} {1:.1f}" font-family="Helvetica, Arial, sans-serif" font-size="8" role="img">)"
        "\n<title>{2}</title>\n"
        R"(<rect width="{0:.1f}" height="{1:.1f}" fill="#fff"/>)"
        "\n{3}</svg>\n",
        width_, y_ + 5, xml_text("Power over time: " + plot_.summary), body_);
  }

 private:
  static constexpr double kLeft = 38;

  [[nodiscard]] double x_of(double time) const {
    return kLeft + (right_ - kLeft) * std::clamp((time - plot_.time.start) / plot_.time.length(), 0.0, 1.0);
  }
  static std::size_t letters_in(double points) { return static_cast<std::size_t>(std::max(points / kLetterPt, 1.0)); }

  void text(double x, double y, std::string_view words, std::string_view more = "") {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}>{}</text>\n", x, y, more, xml_text(words));
  }
  void path(std::string_view look, const std::string& course) {
    if (!course.empty()) body_ += fmt::format("<path {} d=\"{}\"/>\n", look, course);
  }
  static std::string box(double left, double right, double top, double height) {
    return fmt::format("M{:.2f} {:.1f}H{:.2f}v{:.1f}H{:.2f}z", left, top, right, height, left);
  }
  void paragraph(std::string_view words, std::string_view more = "") {
    for (const std::string& line : broken_into_lines(words, letters_in(width_ - 4)))
      text(2, y_ += kTextLinePt, line, more);
  }

  void heading() {
    const std::string stamps = join(plot_.stamps, ", ");
    if (plot_.title.empty() && stamps.empty()) return;
    y_ += kTextLinePt;
    const double stamps_pt = 6 * static_cast<double>(stamps.size());
    if (!stamps.empty()) text(right_, y_, stamps, R"( text-anchor="end" font-weight="bold" fill="#b03a00")");
    if (plot_.title.empty()) return;
    text(2, y_, cut_to_columns(plot_.title, letters_in((right_ - stamps_pt) / 1.25)),
         R"( font-size="9" font-weight="bold")");
    paragraph(plot_.summary);
  }

  void legend() {
    double x = kLeft;
    y_ += kTextLinePt + 3;
    const auto entry = [&](std::string_view look, bool is_line, std::string_view label) {
      const double length = 27 + kLetterPt * static_cast<double>(label.size());
      if (x + length - 12 > width_) std::tie(x, y_) = std::pair(kLeft, y_ + kTextLinePt);
      path(look, is_line ? fmt::format("M{:.1f} {:.1f}h12", x, y_ - 3) : box(x, x + 12, y_ - 6, 6));
      text(x + 15, y_, label);
      x += length;
    };
    entry(kEstimateLine, true, "Estimate");
    entry(kBandArea, false, "95% band");
    entry(kReadingsLine, true, "Readings");
    if (std::ranges::any_of(panels_, &PlotPanel::hides_swings)) entry(kExtremesArea, false, "Range within a step");
  }

  /// The courses of one panel's lines and areas.
  struct Tracer {
    [[nodiscard]] double y_of(double watts) const { return bottom - height * std::clamp(watts / top_w, 0.0, 1.0); }

    [[nodiscard]] std::string stairs(double PlotStep::*watts) const {
      std::string course;
      for (std::size_t i = 0; i < steps.size(); ++i) {
        course += follows(i) ? "V" : fmt::format("M{:.2f} ", figure.x_of(steps[i].time.start));
        course += fmt::format("{:.1f}H{:.2f}", y_of(steps[i].*watts), figure.x_of(steps[i].time.end));
      }
      return course;
    }

    /// One outline for each unbroken stretch, since boxes side by side show seams.
    [[nodiscard]] std::string area(Interval PlotStep::*range) const {
      std::string course;
      for (std::size_t first = 0, end = 1; first < steps.size(); first = end++) {
        while (end < steps.size() && follows(end)) ++end;
        course += fmt::format("M{:.2f} {:.1f}", figure.x_of(steps[first].time.start), y_of((steps[first].*range).end));
        for (std::size_t i = first; i < end; ++i)
          course += fmt::format("V{:.1f}H{:.2f}", y_of((steps[i].*range).end), figure.x_of(steps[i].time.end));
        for (std::size_t i = end; i-- > first;)
          course += fmt::format("V{:.1f}H{:.2f}", y_of((steps[i].*range).start), figure.x_of(steps[i].time.start));
        course += "z";
      }
      return course;
    }

    [[nodiscard]] bool follows(std::size_t i) const { return i > 0 && steps[i - 1].time.end == steps[i].time.start; }

    const SvgFigure& figure;
    const std::vector<PlotStep>& steps;
    double bottom;
    double height;
    double top_w;
  };

  void panel(const PlotPanel& shown, const std::string& label, double peak_w, double height) {
    text(kLeft, y_ += kTextLinePt + 2, cut_to_columns(label, letters_in(right_ - kLeft)));
    const double top = y_ + 4;
    y_ = top + height;
    const Tracer tracer{*this, shown.steps, y_, height, 1.05 * peak_w};
    const AxisTicks watts = power_ticks(tracer.top_w, round_step(tracer.top_w / std::max(height / 16, 3.5)));
    std::string grid;
    std::string axes = fmt::format("M{:.1f} {:.1f}V{:.1f}H{:.1f}", kLeft, top, y_, right_);
    for (const auto& [place, number] : watts.ticks) {
      grid += fmt::format("M{:.1f} {:.1f}H{:.1f}", kLeft, tracer.y_of(place), right_);
      axes += fmt::format("M{:.1f} {:.1f}h-2.5", kLeft, tracer.y_of(place));
      text(kLeft - 4.5, tracer.y_of(place) + 2.8, number, R"( text-anchor="end")");
    }
    for (const AxisTicks::Tick& tick : times_.ticks) axes += fmt::format("M{:.2f} {:.1f}v2.5", x_of(tick.place), y_);
    text(-(top + height / 2), 9, "Power (" + watts.unit + ")",
         R"svg( transform="rotate(-90)" text-anchor="middle")svg");
    path(kGridLine, grid);
    if (shown.hides_swings) path(kExtremesArea, tracer.area(&PlotStep::extremes_w));
    path(kBandArea, tracer.area(&PlotStep::band_w));
    path(kReadingsLine, tracer.stairs(&PlotStep::raw_w));
    path(kEstimateLine, tracer.stairs(&PlotStep::watts));
    path(kAxisLine, axes);
  }

  void strip(const PlotStrip& shown) {
    constexpr double kHeight = 5;
    constexpr double kThinnest = 0.25;
    const std::size_t room = letters_in(right_ - kLeft);
    const std::size_t for_name = std::max(room - std::min(room, columns_of(shown.figure) + 2), room / 3);
    y_ += 2;
    for (const std::string& line : broken_into_lines(cut_to_columns(shown.name, for_name) + ": " + shown.figure, room))
      text(kLeft, y_ += kTextLinePt - 1, line);
    const double top = y_ + 2.5;
    y_ = top + kHeight;
    std::array<std::string, kStripGreys.size()> courses{box(kLeft, right_, top, kHeight)};
    const auto columns = static_cast<std::size_t>(right_ - kLeft);
    if (shown.spans.size() <= columns / 2) {
      for (const Interval& span : shown.spans)
        courses.back() += box(x_of(span.start), std::max(x_of(span.end), x_of(span.start) + kThinnest), top, kHeight);
    } else {
      const std::vector<double> edges = edges_across(plot_.time, columns);
      const std::vector<double> shares = shown.coverage(edges);
      const auto grey = [&](std::size_t i) { return shares[i] > 0 ? std::max(std::lround(4 * shares[i]), 1L) : 0; };
      for (std::size_t first = 0, end = 1; first < columns; first = end++) {
        while (end < columns && grey(end) == grey(first)) ++end;
        if (grey(first) > 0) courses.at(grey(first)) += box(x_of(edges[first]), x_of(edges[end]), top, kHeight);
      }
    }
    for (std::size_t i = 0; i < courses.size(); ++i) path(fmt::format("fill=\"{}\"", kStripGreys.at(i)), courses.at(i));
  }

  void time_axis() {
    if (!plot_.strips.empty()) {
      std::string axis = fmt::format("M{:.1f} {:.1f}H{:.1f}", kLeft, y_ += 3, right_);
      for (const AxisTicks::Tick& tick : times_.ticks) axis += fmt::format("M{:.2f} {:.1f}v2.5", x_of(tick.place), y_);
      path(kAxisLine, axis);
    }
    y_ += kTextLinePt;
    for (const auto& [place, label] : times_.ticks)
      text(std::min(x_of(place), width_ - 2.3 * static_cast<double>(label.size())), y_, label,
           R"( text-anchor="middle")");
    text((kLeft + right_) / 2, y_ += kTextLinePt, "Time (" + times_.unit + ")", R"( text-anchor="middle")");
  }

  const PowerPlot& plot_;
  double width_;
  double right_;
  double y_ = 0;
  std::vector<PlotPanel> panels_;
  AxisTicks times_;
  std::string body_;
};

}  // namespace

std::string render_svg_plot(const PowerPlot& plot, double width_pt) { return SvgFigure(plot, width_pt).draw(); }

}  // namespace truewatt
