#include "tune/clean_power.hpp"

#include <algorithm>

#include "estimate/sampling/readings.hpp"

namespace truewatt {

CleanPower::CleanPower(const SensorModel& model, bool is_counter, double poll_s, double wrap_j)
    : model_(model),
      is_counter_(is_counter),
      wrap_j_(wrap_j),
      period_s_(std::max(model.period_s > 0 ? model.period_s : kOldestUnknownReading, poll_s)),
      memory_s_(std::max(model.delay_s, 0.0) + model.window_s + 3 * std::max(model.lag_s, model.fall_s) + period_s_) {}

void CleanPower::add(Sample poll) {
  constexpr std::size_t kMostPolls = 100'000;
  if (!polls_.empty() && (poll.time <= polls_.back().time || (is_counter_ && poll.value == polls_.back().value)))
    return;
  polls_.push_back(poll);
  if (polls_.size() > kMostPolls) polls_.pop_front();
}

std::optional<double> CleanPower::watts(Interval time) const {
  const auto first = std::ranges::lower_bound(polls_, time.start + memory_s_, {}, &Sample::time);
  const auto end = std::ranges::upper_bound(polls_, time.end + model_.delay_s, {}, &Sample::time);
  if (end - first < 2 || end[-1].time - first->time < period_s_ / 2) return std::nullopt;
  double joules = 0;
  for (auto poll = first + 1; poll != end; ++poll) {
    const double rise = poll->value - poll[-1].value;
    if (is_counter_ && rise < 0 && wrap_j_ == 0) return std::nullopt;
    joules += is_counter_ ? rise + (rise < 0 ? wrap_j_ : 0) : (poll->value - rise / 2) * (poll->time - poll[-1].time);
  }
  return (joules / (end[-1].time - first->time) - model_.offset_w) / model_.gain;
}

}  // namespace truewatt
