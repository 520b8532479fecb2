#pragma once

#include <optional>
#include <vector>

namespace truewatt {

/// Mean power over equal steps of time.
struct Trace {
  double start_s = 0;
  double step_s = 1;
  std::vector<double> watts;
};

struct Match {
  double shift_s = 0;  ///< to add to the moving trace's times
  double correlation = 0;
  bool is_ambiguous = false;  ///< another shift fits about as well, as with a steady rhythm; this is the smallest
};

/// Over all shifts at which the traces, of equal steps, share half of the shorter. Nothing if either is flat.
std::optional<Match> best_match(const Trace& fixed, const Trace& moving);

}  // namespace truewatt
