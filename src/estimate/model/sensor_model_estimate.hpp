#pragma once

#include <array>

#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// A sensor model and how far from it the truth may lie.
struct SensorModelEstimate {
  SensorModel model;
  double delay_sd_s = 0;
  double width_sd = 0;           ///< of the logarithm of window and lag
  double edge_lag_s = 0;         ///< how long after a mark true power may still be on its way
  double neg_log_posterior = 0;  ///< of the fit that refined it
  double residual_rms_w = 0;     ///< root mean square of what the levels leave unexplained
  bool has_levels = true;        ///< false to share energy among regions by the time that they ran, as a plain sum does

  /// The models at the ends of the 95% range: two for the delay, then two for the width.
  [[nodiscard]] std::array<SensorModel, 4> sensitivity_points() const;
};

}  // namespace truewatt
