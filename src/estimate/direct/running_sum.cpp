#include "estimate/direct/running_sum.hpp"

#include <algorithm>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// The times of the readings that are centred on the two ends of `range`.
Interval as_read(Interval range, const SensorModel& model) {
  const double age = model.delay_s + model.window_s / 2;
  return {range.start + age, range.end + age};
}

double value_at(const Samples& values, double time) {
  const auto after =
      std::clamp(std::ranges::upper_bound(values, time, {}, &Sample::time), values.begin() + 1, values.end() - 1);
  const Sample& before = *(after - 1);
  return before.value + (after->value - before.value) * (time - before.time) / (after->time - before.time);
}

double energy_of(const Samples& values, bool counter, const SensorModel& model, Interval range) {
  const Interval read = as_read(range, model);
  NaiveIntegral sum(values, counter);
  const double start = sum.until(read.start);
  const double held_back = counter ? 0 : model.lag_s * (value_at(values, read.end) - value_at(values, read.start));
  return (sum.until(read.end) - start + held_back - model.offset_w * range.length()) / model.gain;
}

}  // namespace

bool can_sum(const Readings& readings, const SensorModel& model, Interval range) {
  const auto& all = readings.all;
  const Interval read = as_read(range, model);
  // A sum of the falls alone would count the noise as energy.
  if (model.fall_s > 0 || all.size() < 2 || all.front().time > read.start || all.back().time < read.end) return false;
  for (std::size_t k = 1; k < all.size(); ++k) {
    const bool is_gap = !readings.counter && all[k].time - all[k - 1].time > readings.longest_wait_s();
    if (is_gap || all[k].after_break) return false;
  }
  return true;
}

Estimate running_sum(const Readings& readings, const SensorModelEstimate& sensor, Interval range) {
  Samples values;
  values.reserve(readings.all.size());
  for (const Reading& reading : readings.all) values.push_back({reading.time, reading.value});
  Estimate estimate{energy_of(values, readings.counter, sensor.model, range)};
  const auto sensitivity_points = sensor.sensitivity_points();
  for (std::size_t i = 0; i < sensitivity_points.size(); ++i) {
    estimate.model_errors[i] = estimate.joules - energy_of(values, readings.counter, sensitivity_points[i], range);
  }

  // Unseen time is taken to differ from the readings beside it as much as those differ from each other.
  // The ends are as uncertain as the energy that is in transit through the filter, or between two counts.
  double transit = 0;
  double run_s = 0;
  for (std::size_t k = 2; k < values.size(); ++k) {
    const double step_s = values[k].time - values[k - 1].time;
    const double change = values[k].value - values[k - 1].value;
    if (readings.counter) {
      transit += square(change - (values[k - 1].value - values[k - 2].value)) / 4;
      continue;
    }
    estimate.variance += square(change * step_s * sensor.model.unobserved_fraction(step_s));
    transit += square(change * (step_s + sensor.model.window_s + sensor.model.lag_s) / 2);
    run_s += step_s;
    if (change != 0 || k + 1 == values.size()) {
      estimate.variance += square(kUniformSd * readings.resolution * std::exchange(run_s, 0));
    }
  }
  estimate.variance += 2 * transit / static_cast<double>(values.size());
  return estimate;
}

}  // namespace truewatt
