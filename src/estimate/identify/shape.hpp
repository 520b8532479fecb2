#pragma once

#include <vector>

#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Whether it averages over several updates of any known sensor, and so moves energy by a good part of a second.
inline bool is_slow(const SensorModel& model) { return model.width_s() >= 0.3; }

/// Whether the readings move faster than this filter would let them.
bool moves_too_fast_for(const Readings& readings, const SensorModel& model);

/// What the readings' own steps and ramps say of the filter, with no help from marks.
class Shape {
 public:
  explicit Shape(const Readings& readings) : readings_(readings) {}
  /// Fits a long window, and the `known` filters of sensors with this period. That takes some hundredths of a second.
  void weigh_long_window(const std::vector<SensorModelEstimate>& known);

  /// Whether the readings move in a way that this filter would not let them.
  [[nodiscard]] bool is_too_quick_for(const SensorModel& model) const;
  /// Whether they show NVIDIA's mean over a second.
  [[nodiscard]] bool shows_long_window() const { return shows_long_window_; }

 private:
  const Readings& readings_;
  bool shows_long_window_ = false;
  bool rules_out_long_window_ = false;
};

}  // namespace truewatt
