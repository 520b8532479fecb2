#pragma once

#include <deque>
#include <optional>

#include "core/data/series.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// One channel's mean power over a short time, from just those readings that its model says saw nothing else.
class CleanPower {
 public:
  CleanPower(const SensorModel& model, bool is_counter, double poll_s, double wrap_j = 0);

  /// A poll, in watts or joules.
  void add(Sample poll);
  [[nodiscard]] std::optional<double> watts(Interval time) const;
  /// The shortest time for which there is an answer.
  [[nodiscard]] double response_s() const { return memory_s_ + period_s_; }

 private:
  SensorModel model_;
  bool is_counter_;
  double wrap_j_;
  double period_s_;
  double memory_s_;           // how far back a poll's reading may have looked
  std::deque<Sample> polls_;  // of a counter, its changes
};

}  // namespace truewatt
