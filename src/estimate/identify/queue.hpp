#pragma once

#include <vector>

#include "estimate/identify/choose_model.hpp"

namespace truewatt {

/// When a device runs the work that a host launches within its marks, if that takes `1 + stretch` times as long as
/// the launching. Work waits for the work before it, and the device catches up between regions.
class WorkQueue {
 public:
  /// Keeps a reference to the marks.
  WorkQueue(const Timeline& marks, double stretch);
  [[nodiscard]] double device_time(double host_time) const;
  [[nodiscard]] Timeline on_device() const;

 private:
  [[nodiscard]] double device_time(double host_time, std::size_t segment) const;

  const Timeline& marks_;
  double stretch_;
  std::vector<double> starts_;  // of each segment, on the device
};

/// The stretch that explains the readings, if it does so clearly better than `held` does without one; else 0.
double find_stretch(const Probe& probe, const Timeline& marks, const SensorModelEstimate& held, double own_delay_s);

}  // namespace truewatt
