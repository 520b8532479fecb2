#pragma once

#include <ostream>
#include <string>
#include <vector>
#include "report/text/terminal.hpp"
#include "report/top/top_state.hpp"
#include "report/top/top_view.hpp"

namespace truewatt {

/// At most `height` lines of at most `width` characters. The less room there is, the less is said of each device.
std::vector<std::string> render_top(const TopState& state, const TopView& view, std::size_t width, std::size_t height,
                                    const Style& style);
/// A line per device, for a pipe.
std::string render_top_lines(const TopState& state);

/// The schema truewatt.top/1.
void write_top_json(const TopState& state, std::ostream& out);

}  // namespace truewatt
