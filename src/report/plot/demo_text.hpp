#pragma once

#include <string>

#include "core/results/demo_result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// A plot of the first steps, and each region's truth beside the plain sum and the estimate.
std::string render_demo(const DemoResult& demo, std::size_t width, const Style& style);

}  // namespace truewatt
