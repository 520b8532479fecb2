#include "live/live_readings.hpp"

#include <algorithm>
#include "core/base/statistics.hpp"

namespace truewatt {

LiveReadings::LiveReadings(const Discovery& discovery) : clock_(*discovery.clock) {
  for (const auto& source : discovery.sources) {
    for (const Device& device : source->devices) {
      devices.push_back({device});
      sums_.push_back({valid_range(device), std::max(3.0, source->timeout_s)});
    }
    for (const Channel& channel : source->channels) {
      const auto device = static_cast<std::size_t>(
          std::ranges::find(devices, channel.device, [](auto& d) { return d.device.id; }) - devices.begin());
      const auto number = static_cast<int>(feeds_.size());
      feeds_.push_back({channel, device, channel.model.expected()});
      Sum& sum = sums_.at(device);
      sum.timeout_s = std::max(sum.timeout_s, 3 * channel.poll_s);
      if (!is_power(channel.quantity)) continue;
      if (sum.shown < 0) sum.shown = number;
      if (sum.summed < 0 || feeds_.back().model.width_s() > feeds_[sum.summed].model.width_s()) sum.summed = number;
    }
  }
}

void LiveReadings::add_power(int number, Sample sample) {
  Feed& feed = feeds_[number];
  Sum& sum = sums_[feed.device];
  if (!sum.range.holds(sample.value)) {
    ++devices[feed.device].failed_reads;
    return;
  }
  sample.value = std::max(sample.value - feed.model.offset_w, 0.0) / feed.model.gain;
  const auto last = std::exchange(feed.last, sample);
  if (last && last->value != sample.value) feed.changed_at = sample.time;
  sum.seen_w = {std::min(sum.seen_w.start, sample.value), std::max(sum.seen_w.end, sample.value)};
  if (!last) return;
  const double wait_s = std::max(sample.time - last->time, 0.0);
  const double joules = wait_s < sum.timeout_s ? (sample.value + last->value) / 2 * wait_s : 0;
  if (number == sum.shown) sum.quick_j += joules;
  if (number != sum.summed) return;
  sum.bridged_j += joules;
  const double spacing_s = std::max(wait_s, feed.model.period_s);
  if (sample.time - sum.counted_until > sum.timeout_s)
    sum.unseen_variance += square(wait_s < sum.timeout_s ? (sample.value - last->value) * spacing_s *
                                                               feed.model.unobserved_fraction(spacing_s)
                                                         : sum.seen_w.end * wait_s);
}

void LiveReadings::add_count(Feed& feed, Sample sample) {
  constexpr double kSteadyAfterS = 3;
  if (feed.last && feed.last->value == sample.value) return;
  const auto last = std::exchange(feed.last, sample);
  Sum& sum = sums_[feed.device];
  const double bridged_j = std::exchange(sum.bridged_j, 0);
  sum.quick_j = 0;
  double step = last ? sample.value - last->value : bridged_j;
  if (step < 0) step += feed.channel.wrap_j;
  const double seconds = last ? sample.time - last->time : 0;
  const bool restarted = step < 0 || step > sum.range.max_w * (seconds + 1);
  const bool stood_still = seconds > std::max(kSteadyAfterS, sum.timeout_s) && step < bridged_j / 2;
  devices[feed.device].restarts += restarted ? 1 : 0;
  sum.counted_j += restarted || stood_still ? bridged_j : step / feed.model.gain;
  sum.counted_until = sample.time;
  sum.update_s = seconds;
  if (restarted || stood_still) sum.recent.clear();
  sum.recent.push_back({sample.time, sum.counted_j});
  while (sum.recent.size() > 2 && sample.time - sum.recent[1].time > 0.25) sum.recent.pop_front();
}

void LiveReadings::update_watts(std::size_t device, double now) {
  const Sum& sum = sums_[device];
  const auto is_fresh = [&](const Sample& sample) { return now - sample.time < sum.timeout_s; };
  const double span_s =
      sum.recent.size() > 1 && is_fresh(sum.recent.back()) ? sum.recent.back().time - sum.recent.front().time : 0;
  const auto power = sum.shown < 0 ? std::nullopt : feeds_[sum.shown].last;
  std::optional<double>& watts = devices[device].watts;
  watts.reset();
  if (power && is_fresh(*power)) watts = power->value;
  // A quick counter is more up to date than any power reading.
  if (span_s > 0 && (!watts || sum.recent.size() > 10))
    watts = (sum.recent.back().value - sum.recent.front().value) / span_s;
}

/// Between a counter's values, a slow mean would show work again that the counter has counted.
double LiveReadings::joules_of(const Sum& sum, double now) {
  return sum.counted_j + (now - sum.counted_until < sum.timeout_s && sum.quick_j > 0 ? sum.quick_j : sum.bridged_j);
}

LiveReadings::UpToNow LiveReadings::up_to_now(std::size_t device) const {
  constexpr double kUnknownPeriodS = 0.1;
  const Sum& sum = sums_[device];
  const double now = static_cast<double>(clock_.now_ns()) * 1e-9;
  const double watts = devices[device].watts.value_or(0);
  // How long ago the work ran that the sum holds, and how unsure that is.
  double behind_s = sum.counted_until > -kForever ? now - sum.counted_until : 0;
  double unsure_s = sum.update_s;
  if (sum.summed >= 0 && feeds_[sum.summed].last) {
    const SensorModel& model = feeds_[sum.summed].model;
    const double period_s = model.period_s > 0 ? model.period_s : kUnknownPeriodS;
    const double filter_s = model.delay_s + model.window_s / 2 + model.lag_s + period_s / 2;
    const double waited_s = now - feeds_[sum.summed].last.value_or(Sample{}).time;
    // After a counter's value, the power readings bridge all of the time, if late.
    const bool is_bridge = now - sum.counted_until < sum.timeout_s;
    behind_s = waited_s + (is_bridge ? period_s / 2 : filter_s);
    unsure_s = is_bridge ? filter_s + period_s / 2 : period_s / 2;
    if (is_bridge && sum.shown != sum.summed) unsure_s = std::max(unsure_s, now - sum.counted_until);
  }
  const PowerLimits& limits = devices[device].device.limits;
  const double most_w = std::max({sum.seen_w.end, limits.default_w.value_or(2 * watts), watts});
  return {
      joules_of(sum, now) + watts * behind_s,
      {watts * behind_s + std::max(sum.seen_w.end, watts) * unsure_s, (most_w - watts) * behind_s + most_w * unsure_s},
      sum.unseen_variance};
}

LiveReadings::Rhythm LiveReadings::rhythm_of(std::size_t device) const {
  const int shown = sums_[device].shown;
  return shown < 0 ? Rhythm{} : Rhythm{feeds_[shown].changed_at, feeds_[shown].model.period_s};
}

void LiveReadings::add(const std::vector<RawSample>& samples) {
  for (const RawSample& raw : samples) {
    Feed& feed = feeds_.at(raw.channel);
    LiveDevice& device = devices[feed.device];
    const Quantity quantity = feed.channel.quantity;
    const Sample sample{static_cast<double>(raw.read_ns - raw.age_ns) * 1e-9,
                        static_cast<double>(raw.count) * feed.channel.scale};
    ++device.reads;
    if (raw.count == RawSample::kFailed) {
      ++device.failed_reads;
      device.status.erase(quantity);
    } else if (is_status(quantity)) {
      device.status[quantity] = sample.value;
    } else if (is_power(quantity)) {
      add_power(raw.channel, sample);
    } else {
      add_count(feed, sample);
    }
  }
  const double now = static_cast<double>(clock_.now_ns()) * 1e-9;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    devices[i].joules = std::max(devices[i].joules, joules_of(sums_[i], now));
    devices[i].has_energy = devices[i].joules > 0;
    update_watts(i, now);
  }
}

}  // namespace truewatt
