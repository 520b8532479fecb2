#include "estimate/identify/shape.hpp"

#include <algorithm>
#include <cmath>

#include "core/sensor/presets.hpp"
#include "estimate/identify/refine.hpp"
#include "estimate/inference/hyperparameters.hpp"

namespace truewatt {

namespace {

bool is_long_window(const SensorModel& model) { return is_slow(model) && model.lag_s == 0; }

/// A real long mean is irregular enough to fit poorly, but it never crosses most of its range this quickly.
bool has_quick_step(const Readings& readings, double seconds) {
  const auto& all = readings.all;
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Reading::value);
  for (std::size_t k = 1, earlier = 0; k < all.size(); ++k) {
    while (all[k].time - all[earlier].time > seconds) ++earlier;
    if (std::abs(all[k].value - all[earlier].value) > 2 * (highest.value - lowest.value) / 3) return true;
  }
  return false;
}

}  // namespace

bool moves_too_fast_for(const Readings& readings, const SensorModel& model) {
  constexpr double kShortestLook = 0.04;  // long enough for noise not to pass for movement
  const auto& all = readings.all;
  if (readings.counter || !is_slow(model)) return false;
  const double swing =
      std::max(kEstimator.priors.largest_swing_w, 2 * std::ranges::max(all, {}, &Reading::value).value);
  for (std::size_t k = 1, earlier = 0; k < all.size(); ++k) {
    while (earlier + 1 < k && all[k].time - all[earlier + 1].time >= kShortestLook) ++earlier;
    const double apart = std::max(all[k].time - all[earlier].time + 2 * all[k].time_sd, kShortestLook);
    // Through a lag, a reading falls fastest if the device draws nothing at all.
    if (model.lag_s > 0 &&
        all[k].value + readings.resolution < all[earlier].value * std::exp(-1.5 * apart / model.lag_s))
      return true;
    if (std::abs(all[k].value - all[earlier].value) > swing * apart / model.width_s()) return true;
  }
  return false;
}

void Shape::weigh_long_window(const std::vector<SensorModelEstimate>& known) {
  const std::vector<SensorModel> long_windows = nvidia_average().candidates;
  const SensorModel& window = long_windows.front();
  if (readings_.all.size() < kEstimator.thresholds.readings_to_judge || readings_.spacing_s > window.window_s / 4)
    return;
  const Timeline unmarked;
  const Readings spaced = readings_.subset(kAllTime, closest_readings_s(window));
  const Readings sample =
      spaced.subset(most_informative_stretch(spaced, unmarked, kEstimator.costs.sampled_readings / 2));
  const auto least_cost = [&](const std::vector<SensorModel>& models) {
    double least = kForever;
    for (const SensorModel& model : models) {
      Problem problem(unmarked, sample, model);
      least = std::min(least, fit_hyperparameters(problem));
    }
    return least;
  };
  std::vector<SensorModel> others;
  for (const SensorModelEstimate& one : known) {
    if (!is_long_window(one.model)) others.push_back(one.model);
  }
  const double of_window = least_cost(long_windows);
  const double lead = least_cost(others) - of_window;
  const double clear = log_bayes_factor_threshold(sample);
  if (has_quick_step(sample, window.window_s / 3)) {
    rules_out_long_window_ = lead < -clear;
  } else if (lead > clear) {
    // A smooth load suits any long filter. Only the sensor's own makes each ramp end exactly one window later.
    const SensorModel rounded{.window_s = window.window_s / 2, .lag_s = window.window_s / 2};
    shows_long_window_ = least_cost({window.stretched(0.75), window.stretched(1.4), rounded}) > of_window + clear;
  }
}

bool Shape::is_too_quick_for(const SensorModel& model) const {
  return (rules_out_long_window_ && is_long_window(model)) || moves_too_fast_for(readings_, model);
}

}  // namespace truewatt
