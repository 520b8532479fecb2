#pragma once

#include <vector>

namespace truewatt {

struct BudgetGpu {
  double least_w = 0;  ///< the range of its cap
  double most_w = 0;
  double cap_w = 0;
  double drawn_w = 0;
  double shown_cap_w = 0;  ///< the lowest that its cap has been while the sensor may still show it
};

/// Shares one budget among GPUs by what they are measured to draw.
class Budget {
 public:
  explicit Budget(double watts) : watts_(watts) {}
  /// Sets each `cap_w`. `used_j` is what all have used in the `elapsed_s` since the last call. Returns how many watts
  /// the caps leave unused; below zero, the lowest caps are still too high.
  double share(std::vector<BudgetGpu>& gpus, double used_j, double elapsed_s);

 private:
  double watts_;
  double owed_j_ = 0;
};

}  // namespace truewatt
