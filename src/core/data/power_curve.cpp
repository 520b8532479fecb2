#include "core/data/power_curve.hpp"

#include <algorithm>
#include <cmath>

namespace truewatt {

void PowerCurve::step(double time, double watts) {
  const double before =
      steps_.empty() ? 0 : steps_.back().energy_before + steps_.back().watts * (time - steps_.back().time);
  steps_.push_back({time, watts, before});
}

std::size_t PowerCurve::locate(double time, std::size_t hint) const {
  constexpr std::size_t kNearby = 64;
  if (hint < steps_.size() && steps_[hint].time <= time) {
    const std::size_t limit = std::min(steps_.size() - 1, hint + kNearby);
    while (hint < limit && steps_[hint + 1].time <= time) ++hint;
    if (hint < limit || hint + 1 == steps_.size()) return hint;
  }
  const auto after = std::partition_point(steps_.begin(), steps_.end(), [&](auto& s) { return s.time <= time; });
  return after == steps_.begin() ? 0 : static_cast<std::size_t>(after - steps_.begin()) - 1;
}

double PowerCurve::energy_until(double time) const {
  if (steps_.empty()) return 0;
  hint_ = locate(time, hint_);
  const Step& at = steps_[hint_];
  return at.energy_before + at.watts * (time - at.time);
}

void PowerCurve::forget_before(double time) {
  if (steps_.empty()) return;
  steps_.erase(steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(locate(time, 0)));
}

double SensorView::lagged_watts(Follower& follower, double time) const {
  const auto& steps = curve_.steps_;
  if (model_.lag_s == 0) {
    follower.hint = curve_.locate(time, follower.hint);
    return steps[follower.hint].watts;
  }
  if (!follower.started) follower = {true, std::min(time, steps.front().time), steps.front().watts, 0};
  follower.hint = curve_.locate(follower.time, follower.hint);
  while (follower.time < time) {
    const bool step_ends = follower.hint + 1 < steps.size() && steps[follower.hint + 1].time <= time;
    const double until = step_ends ? steps[follower.hint + 1].time : time;
    const double target = steps[follower.hint].watts;
    const double lag_s = model_.lag_while(target < follower.watts);
    follower.watts = target + (follower.watts - target) * std::exp((follower.time - until) / lag_s);
    follower.time = until;
    if (step_ends) ++follower.hint;
  }
  return follower.watts;
}

double SensorView::lagged_energy(Follower& follower, double time) const {
  const double held_back = model_.lag_s * lagged_watts(follower, time);
  follower.hint = curve_.locate(time, follower.hint);
  const auto& at = curve_.steps_[follower.hint];
  return at.energy_before + at.watts * (time - at.time) - held_back;
}

double SensorView::reading(double tick) {
  const double end = tick - model_.delay_s;
  const double watts =
      model_.window_s > 0
          ? (lagged_energy(window_end_, end) - lagged_energy(window_start_, end - model_.window_s)) / model_.window_s
          : lagged_watts(window_end_, end);
  return model_.gain * watts + model_.offset_w;
}

double SensorView::count(double tick) {
  const double end = tick - model_.delay_s;
  return model_.gain * lagged_energy(window_end_, end) + model_.offset_w * (end - curve_.steps_.front().time);
}

double unit_step_response(SensorModel model, bool is_counter, double time) {
  model.gain = 1;
  model.offset_w = 0;
  if (is_counter) model.window_s = model.period_s;
  PowerCurve step;
  step.step(-1, 0);
  step.step(0, 1);
  return SensorView(step, model).reading(time);
}

}  // namespace truewatt
