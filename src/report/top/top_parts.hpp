#pragma once

#include <string>
#include <vector>

#include "report/text/terminal.hpp"
#include "report/top/top_state.hpp"
#include "report/top/top_view.hpp"

namespace truewatt {

// The parts of top's screen. No line of theirs is wider than `width`.

inline std::string running_joules(double joules) { return EnergyFormat(joules).plain(joules, joules / 50); }

/// Exactly `height` lines, or none if the devices' charts cannot all fit.
std::vector<std::string> top_charts(const TopState& state, const std::vector<std::size_t>& devices, const TopView& view,
                                    std::size_t width, std::size_t height, const Style& style);
/// The least height that they need.
std::size_t top_charts_height(std::size_t devices, std::size_t width);

/// A table with its heading, in at most `height` lines.
std::vector<std::string> top_processes(const TopState& state, const TopView& view, std::size_t width,
                                       std::size_t height, const Style& style);

/// A block for each of the last columns, for where there is no room for a chart.
std::string top_sparkline(const TopState& state, std::size_t device, const TopView& view, std::size_t width);

}  // namespace truewatt
