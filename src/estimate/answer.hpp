#pragma once

#include <array>
#include <cstddef>

namespace truewatt {

/// What one stretch of readings says about one query. Answers of successive stretches add up.
struct Answer {
  double joules = 0;
  double variance = 0;
  std::array<double, 4> model_errors{};  ///< if the sensor were each of `ModelBelief::extremes`
  double late_power_j = 0;               ///< the change if true power follows the marks late
  double beat_j = 0;                     ///< the change if a slow swing of the readings is a beat
  double raw_j = 0;

  Answer& operator+=(const Answer& other) {
    joules += other.joules;
    variance += other.variance;
    for (std::size_t i = 0; i < model_errors.size(); ++i) model_errors[i] += other.model_errors[i];
    late_power_j += other.late_power_j;
    beat_j += other.beat_j;
    raw_j += other.raw_j;
    return *this;
  }
};

}  // namespace truewatt
