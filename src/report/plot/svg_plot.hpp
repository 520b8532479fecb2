#pragma once

#include <string>

#include "report/plot/power_plot.hpp"

namespace truewatt {

constexpr double kPointsPerInch = 72;
/// Both columns of a paper.
constexpr double kFullPlotWidthPt = 7 * kPointsPerInch;

/// A figure whose text is 8 points high at this width. Its size does not grow with the length of the recording.
std::string render_svg_plot(const PowerPlot& plot, double width_pt = kFullPlotWidthPt);

}  // namespace truewatt
