#pragma once

#include <cstddef>
#include <vector>

#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// Power as a staircase over time. The first step reaches back and the last one forward without end.
class PowerCurve {
 public:
  /// From `time` on, power is `watts`. Times must not decrease.
  void step(double time, double watts);
  void reserve(std::size_t steps) { steps_.reserve(steps); }
  [[nodiscard]] bool empty() const { return steps_.empty(); }
  /// Energy from the first step to `time`. Quickest when successive times lie close together; not thread-safe.
  [[nodiscard]] double energy_until(double time) const;
  [[nodiscard]] double energy(double start, double end) const { return energy_until(end) - energy_until(start); }
  /// Drops the steps that ended before `time`, to bound memory. Later energies stay as they were.
  void forget_before(double time);

 private:
  friend class SensorView;
  struct Step {
    double time;
    double watts;
    double energy_before;
  };
  std::size_t locate(double time, std::size_t hint) const;

  std::vector<Step> steps_;
  mutable std::size_t hint_ = 0;
};

/// Plays a sensor model forward over a curve, exactly and without noise. Ticks must not decrease.
class SensorView {
 public:
  SensorView(const PowerCurve& curve, const SensorModel& model) : curve_(curve), model_(model) {}
  /// The power reading that appears at `tick`.
  double reading(double tick);
  /// The energy counter's value that appears at `tick`.
  double count(double tick);

 private:
  /// Follows the curve in time, through the model's lag.
  struct Follower {
    bool started = false;
    double time = 0;
    double watts = 0;
    std::size_t hint = 0;
  };
  double lagged_watts(Follower& follower, double time) const;
  double lagged_energy(Follower& follower, double time) const;

  const PowerCurve& curve_;
  SensorModel model_;
  Follower window_start_;
  Follower window_end_;
};

/// What a sensor shows `time` after power steps from 0 to 1, without its gain and offset. For a counter, it is the mean
/// power since the update before.
double unit_step_response(SensorModel model, bool is_counter, double time);

}  // namespace truewatt
