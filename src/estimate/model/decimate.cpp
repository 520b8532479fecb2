#include "estimate/model/decimate.hpp"
#include <span>
#include "core/base/statistics.hpp"

namespace truewatt {

Readings decimate(const Readings& readings, std::size_t size) {
  const auto count = static_cast<double>(size);
  if (readings.all.size() < 2 * size) return readings;
  Readings groups{
      {}, readings.counter, readings.resolution, count * readings.spacing_s, readings.jitter_s, readings.phase_sd_s};
  for (auto first = readings.all.begin(); readings.all.end() - first >= static_cast<std::ptrdiff_t>(size);) {
    const std::span group(first, size);
    Reading one = group.back();
    if (readings.counter) {
      one.after_break = std::ranges::any_of(group, &Reading::after_break);
    } else if (one.time - group.front().time > count * readings.spacing_s) {
      ++first;  // it would span a gap
      continue;
    } else {
      one.value = 0;
      for (const Reading& reading : group) one.value += reading.value / count;
    }
    groups.all.push_back(one);
    first += std::ssize(group);
  }
  if (groups.all.size() < 2) return readings;
  return groups;
}

SensorModelEstimate decimate(SensorModelEstimate sensor, std::size_t size, double spacing_s) {
  const auto count = static_cast<double>(size);
  SensorModel& model = sensor.model;
  const SensorModel single = model;
  model.window_s = std::sqrt(square(single.window_s) + (square(count) - 1) * square(spacing_s));
  model.delay_s += ((count - 1) * spacing_s + single.window_s - model.window_s) / 2;
  model.period_s *= count;
  const double own_share = (single.window_s + 2 * single.lag_s) / (model.window_s + 2 * model.lag_s);
  sensor.width_sd *= own_share;
  return sensor;
}

}  // namespace truewatt
