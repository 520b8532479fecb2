#pragma once

#include <deque>

#include "core/time/interval.hpp"

namespace truewatt {

/// How evenly the recent steps of one name have come, and so how many it takes to know their pace.
///
/// Steps may differ by chance, as batches of text do, or in a cycle, as when each eighth also runs the optimizer. A
/// wait that is as rare as one in fifty is no step but a pause.
class Rhythm {
 public:
  /// The error of a mean pace at which a setting's effect can be seen.
  static constexpr double kWantedSd = 0.025;

  struct Pattern {
    std::size_t cycle = 1;  ///< in steps
    double sd = kForever;   ///< as a share of the pace; that of a mean over n steps in whole cycles is sd / sqrt(n)
    double step_s = 0;

    /// In whole cycles.
    [[nodiscard]] std::size_t steps_needed() const;
  };

  void add(double wait_s, double count);
  /// 0 before the first step.
  [[nodiscard]] double longest_wait_s() const { return longest_wait_s_; }
  [[nodiscard]] Pattern pattern() const;

 private:
  struct Wait {
    double seconds;
    double count;
  };

  std::deque<Wait> waits_;
  double longest_wait_s_ = 0;
};

}  // namespace truewatt
