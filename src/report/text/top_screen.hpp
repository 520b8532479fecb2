#pragma once

#include <deque>
#include <ostream>
#include <string>
#include <vector>
#include "core/data/live_state.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

struct TopState {
  std::vector<LiveDevice> devices;
  std::vector<std::deque<double>> history;  ///< mean watts of each device, the newest last
  double elapsed_s = 0;
  bool simulated = false;
};

/// At most `height` lines of at most `width` characters. The less room there is, the less is said of each device.
std::vector<std::string> render_top(const TopState& state, std::size_t width, std::size_t height, const Style& style);
/// A line per device, for a pipe.
std::string render_top_lines(const TopState& state);

/// The schema truewatt.top/1.
void write_top_json(const TopState& state, std::ostream& out);

}  // namespace truewatt
