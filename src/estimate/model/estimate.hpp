#pragma once

#include <array>
#include <cstddef>

namespace truewatt {

/// What one stretch of readings says about one query. Estimates of successive stretches add up.
struct Estimate {
  double joules = 0;
  double variance = 0;
  std::array<double, 4> model_errors{};  ///< if the sensor were each of `SensorModelEstimate::sensitivity_points`
  double edge_lag_j = 0;                 ///< the change if true power follows the marks late
  double missed_j = 0;                   ///< the change if a swing of the readings is a beat, or a counter was stuck
  double raw_j = 0;

  Estimate& operator+=(const Estimate& other) {
    joules += other.joules;
    variance += other.variance;
    for (std::size_t i = 0; i < model_errors.size(); ++i) model_errors[i] += other.model_errors[i];
    edge_lag_j += other.edge_lag_j;
    missed_j += other.missed_j;
    raw_j += other.raw_j;
    return *this;
  }
};

}  // namespace truewatt
