#pragma once

#include <vector>

#include "core/data/power_curve.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// A slow, regular swing in a part-time sensor's readings. A fast load that beats against the sensor looks just so.
struct Aliasing {
  double period_s = 0;  ///< 0 if there is none
  PowerCurve excess;    ///< what true power would differ by if the swing were only a beat
};

/// `unexplained` is what the regions leave of each reading.
Aliasing find_aliasing(const Readings& readings, const std::vector<double>& unexplained, const SensorModel& model,
                       double scale_w);

}  // namespace truewatt
