#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"
#include "core/data/series.hpp"
#include "core/data/warning.hpp"

namespace truewatt {

/// What `characterize` found out about one channel.
struct ChannelCharacterization {
  Channel channel;
  SensorModel model;
  std::vector<SensorModel> alternatives;  ///< that the readings do not rule out
  bool precise = false;                   ///< there were edges enough, or a meter, to tell the sensor from the load
  double width_sd = 0;
  double delay_sd_s = 0;
  double tolerance = kUncalibratedTolerance;

  struct Fit {
    SensorModel model;
    double residual_rms_w = 0;
  };
  std::optional<Fit> as_window;
  std::optional<Fit> as_lag;

  double poll_s = 0;
  std::optional<double> noise_w;
  std::optional<double> jitter_s;
  std::optional<double> read_cost_s;
  std::optional<double> meter_shift_s;  ///< to add to the reference meter's times

  /// Readings after work that started from rest, by the time since, as shares of the step in power.
  Samples step_response;

  /// How it differs from another channel of the same device: this = gain * other + offset, `shift_s` later.
  struct Layer {
    std::string against;
    double gain = 1;
    double offset_w = 0;
    double shift_s = 0;
  };
  std::optional<Layer> layer;

  std::optional<double> lost_per_read_s;  ///< of a counter that was tested for it
  std::optional<double> safe_read_hz;

  /// From 10% to 90% of a step.
  [[nodiscard]] double response_s() const { return 0.8 * model.window_s + 2.197 * model.lag_s; }
  /// From the end of a load until at most 1% of it is left in the readings.
  [[nodiscard]] double recovery_s() const {
    return std::max(model.delay_s, 0.0) + model.period_s + model.window_s + 4.605 * model.lag_s;
  }
  /// The time in which the readings can follow a load at all.
  [[nodiscard]] double resolution_s() const { return std::max(response_s(), model.period_s); }
  [[nodiscard]] double shortest_raw_region_s() const {
    return std::max(std::max(model.delay_s, 0.0) + response_s(), 3 * std::max(model.period_s, poll_s));
  }
  // A load that repeats faster than the first is aliased, and one slower than the second is safe.
  [[nodiscard]] double aliased_below_s() const { return 2 * resolution_s(); }
  [[nodiscard]] double safe_above_s() const { return 5 * resolution_s(); }
};

struct Characterization {
  std::string subject;
  bool simulated = false;
  std::vector<Device> devices;
  std::vector<ChannelCharacterization> channels;
  std::vector<Warning> warnings;
};

}  // namespace truewatt
