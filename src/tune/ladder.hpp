#pragma once

#include <vector>

namespace truewatt {

/// The cap that was found, and then round ones from below `top_w` down to `least_w`, about a tenth of the top apart.
std::vector<double> cap_ladder(double found_w, double top_w, double least_w);

}  // namespace truewatt
