#pragma once

#include <string>

#include "core/data/power_curve.hpp"
#include "report/plot/power_plot.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

constexpr std::size_t kNarrowestTextPlot = 30;

/// The total and the regions, in lines of at most `width` characters. `truth` is drawn in place of the band.
std::string render_text_plot(const PowerPlot& plot, std::size_t width, std::size_t rows, const Style& style,
                             const PowerCurve* truth = nullptr);

}  // namespace truewatt
