#pragma once

#include <optional>
#include <span>
#include <vector>

#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Whether it averages over several updates of any known sensor, and so moves energy by a good part of a second.
inline bool is_slow(const SensorModel& model) { return model.width_s() >= 0.3; }

/// Whether the readings move faster than this filter would let them.
bool moves_too_fast_for(const Readings& readings, const SensorModel& model);

/// What the readings' own steps and ramps say of the filter, with no help from marks. Weighing a long window takes
/// some hundredths of a second, so it is done only when an answer depends on it.
class Shape {
 public:
  /// A long window is weighed against the `known` filters of sensors with this period, and not at all without any.
  Shape(const Readings& readings, std::span<const SensorModelEstimate> known);

  /// Whether the readings move in a way that this filter would not let them.
  [[nodiscard]] bool rules_out(const SensorModel& model);
  /// Whether they show NVIDIA's mean over a second.
  [[nodiscard]] bool shows_long_window();

 private:
  [[nodiscard]] double least_cost(const std::vector<SensorModel>& models) const;
  [[nodiscard]] bool rules_out_long_window();

  const Readings& readings_;
  std::vector<SensorModel> others_;  // than long windows
  Readings sample_;
  std::optional<bool> shows_long_window_;
  std::optional<bool> rules_out_long_window_;
};

}  // namespace truewatt
