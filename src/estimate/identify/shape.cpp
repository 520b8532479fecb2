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

Shape::Shape(const Readings& readings, std::span<const SensorModelEstimate> known) : readings_(readings) {
  const SensorModel window = nvidia_average().candidates.front();
  if (known.empty() || readings.all.size() < kEstimator.thresholds.readings_to_judge ||
      readings.spacing_s > window.window_s / 4) {
    shows_long_window_ = rules_out_long_window_ = false;
    return;
  }
  for (const SensorModelEstimate& one : known) {
    if (!is_long_window(one.model)) others_.push_back(one.model);
  }
  const Readings spaced = readings.subset(kAllTime, closest_readings_s(window));
  sample_ = spaced.subset(most_informative_stretch(spaced, {}, kEstimator.costs.sampled_readings / 2));
  (has_quick_step(sample_, window.window_s / 3) ? shows_long_window_ : rules_out_long_window_) = false;
}

double Shape::least_cost(const std::vector<SensorModel>& models) const {
  const Timeline unmarked;
  double least = kForever;
  for (const SensorModel& model : models) {
    Problem problem(unmarked, sample_, model);
    least = std::min(least, fit_hyperparameters(problem));
  }
  return least;
}

bool Shape::rules_out_long_window() {
  if (!rules_out_long_window_) {
    rules_out_long_window_ =
        least_cost(others_) + log_bayes_factor_threshold(sample_) < least_cost(nvidia_average().candidates);
  }
  return *rules_out_long_window_;
}

bool Shape::shows_long_window() {
  if (!shows_long_window_) {
    const std::vector<SensorModel> long_windows = nvidia_average().candidates;
    const SensorModel& window = long_windows.front();
    const double beaten = least_cost(long_windows) + log_bayes_factor_threshold(sample_);
    // A smooth load suits any long filter. Only the sensor's own makes each ramp end exactly one window later.
    std::vector<SensorModel> rivals = others_;
    rivals.insert(rivals.end(), {window.stretched(0.75),
                                 window.stretched(1.4),
                                 {.window_s = window.window_s / 2, .lag_s = window.window_s / 2}});
    shows_long_window_ =
        std::ranges::all_of(rivals, [&](const SensorModel& one) { return least_cost({one}) > beaten; });
  }
  return *shows_long_window_;
}

bool Shape::rules_out(const SensorModel& model) {
  return moves_too_fast_for(readings_, model) || (is_long_window(model) && rules_out_long_window()) ||
         (!is_slow({.window_s = model.window_s}) && shows_long_window());
}

}  // namespace truewatt
