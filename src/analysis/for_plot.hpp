#pragma once

#include "analysis/options.hpp"

namespace truewatt {

/// The same analysis, with the curves and tracks that a plot needs.
inline AnalysisOptions for_plot(AnalysisOptions options) {
  options.curve = options.is_for_picture = true;
  options.curve_budget = 1'000'000;
  options.nodes_with_tracks = 1;
  return options;
}

}  // namespace truewatt
