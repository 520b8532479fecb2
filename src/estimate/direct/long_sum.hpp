#pragma once

#include <vector>
#include "core/data/series.hpp"
#include "estimate/model/estimate.hpp"
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// The energy of stretches of a long series of power with no gaps, from one pass that serves every model.
/// Over hours, finding the ticks would change nothing; only each stretch's two ends need the sensor undone.
class LongSum {
 public:
  LongSum(const Series& series, const PollRules& rules, std::vector<Interval> windows);
  /// Per window. `spacing_s` is the usual time between readings, and `resolution` the step to which they are rounded.
  [[nodiscard]] std::vector<Estimate> estimates(const SensorModelEstimate& sensor, double spacing_s,
                                                double resolution) const;
  [[nodiscard]] double highest() const { return highest_; }

 private:
  struct SoFar {
    double time = 0;
    double joules = 0;
    double squared_changes = 0;
    double squared_holds = 0;  ///< of the times for which the value stood still
  };
  [[nodiscard]] const SoFar& at(double time) const;

  const Series& series_;
  const PollRules& rules_;
  std::vector<Interval> windows_;
  std::vector<SoFar> edges_;
  double highest_ = 0;
  double spread_w_ = 0;
};

}  // namespace truewatt
