#pragma once

#include <cstddef>
#include <vector>

#include "core/data/series.hpp"
#include "core/results/bench_result.hpp"

namespace truewatt {

/// Half the width of a 95% interval, in standard errors.
double student_t95(double degrees_of_freedom);

/// All the energy over all the work. Its noise is what the trials' spread shows, and no less than their own says.
Energy energy_per_unit(const std::vector<Energy>& energies, const std::vector<double>& amounts);

/// One side of a comparison.
struct Arm {
  Energy energy;
  std::size_t trials = 0;  ///< that its noise was estimated from; under 2 if from none
  double tolerance = 0;
  ErrorSums of_model = energy.budget.sums_of(ErrorScope::kModel);
};

/// Fills in the ratio, its interval and the verdict. On the same devices, the errors that both sides share cancel.
/// Both energies must be above zero.
void welch_ratio_interval(const Arm& a, const Arm& b, bool same_devices, Comparison& comparison);

/// Whether the temperatures read during a warm-up had stopped rising by its end.
bool has_levelled_off(const Samples& temperatures, Interval warm_up);

}  // namespace truewatt
