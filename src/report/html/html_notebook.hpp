#pragma once

#include <string>

namespace truewatt {

/// A few lines of HTML for a notebook's cell, from a result's JSON: the total, the plot if `svg_url` has one, the
/// regions or else the devices, and the warnings. It has no scripts or style sheets, which notebooks strip. Empty for
/// other kinds of result.
std::string render_notebook_cell(const std::string& json, const std::string& svg_url);

}  // namespace truewatt
