#include "analysis/device/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/units.hpp"

namespace truewatt {
namespace {

/// Calls `visit` with each stretch of `window` and the value that stands for it. A status describes the time
/// leading up to its poll; the last one also stands for what follows.
template <typename Visit>
void for_each_stretch(const Series& series, Interval window, Visit visit) {
  double start = window.start;
  const auto take = [&](double end, double value) {
    end = std::min(end, window.end);
    if (end > start) visit(Interval{std::exchange(start, end), end}, value);
  };
  series.scan(window, [&](const Sample& sample) { take(sample.time, sample.value); });
  const Samples beyond = series.read({window.end, window.end});
  if (!beyond.empty()) take(window.end, beyond.back().value);
}

double value_near(const Track& track, double time) { return track.series->read({time, time}).back().value; }

void warn_of_throttling(const Track& events, Interval window, DeviceResult& device, std::vector<Warning>& warnings) {
  constexpr double kWorthTelling = 0.05;
  double capped_s = 0;
  double hot_s = 0;
  double held_s = 0;
  for_each_stretch(*events.series, window, [&](Interval stretch, double value) {
    const auto bits = static_cast<std::uint64_t>(std::clamp(value, 0.0, 1e18));
    device.clock_events |= bits;
    capped_s += (bits & kPowerCapEvents) != 0 ? stretch.length() : 0;
    hot_s += (bits & kThermalEvents) != 0 ? stretch.length() : 0;
    held_s += (bits & (kPowerCapEvents | kThermalEvents)) != 0 ? stretch.length() : 0;
  });
  if (window.length() > 0) device.throttled_share = held_s / window.length();
  if (capped_s > kWorthTelling * window.length()) {
    warnings.push_back(
        {WarningCode::kPowerBound, device.device.id,
         fmt::format("its power limit held its clocks down for {:.0f}% of the time", 100 * capped_s / window.length()),
         "state the limit beside the figure, and compare only runs under the same limit"});
  }
  if (hot_s > kWorthTelling * window.length()) {
    warnings.push_back({WarningCode::kThermalThrottle, device.device.id,
                        fmt::format("heat held its clocks down for {:.0f}% of the time", 100 * hot_s / window.length()),
                        "check its cooling, since a cooler device will give another figure"});
  }
}

}  // namespace

void summarize_status(const Measurement& measurement, Interval window, DeviceResult& device,
                      std::vector<Warning>& warnings) {
  for (const Track& track : measurement.tracks) {
    const Quantity quantity = track.channel.quantity;
    if (track.channel.device != device.device.id || !is_status(quantity) || track.series->size() == 0) continue;
    if (quantity == Quantity::kClockEvents) {
      warn_of_throttling(track, window, device, warnings);
      continue;
    }
    const double last = value_near(track, window.end);
    StatusSummary summary{kForever, 0, -kForever};
    for_each_stretch(*track.series, window, [&](Interval stretch, double value) {
      summary = {std::min(summary.least, value), summary.mean + value * stretch.length() / window.length(),
                 std::max(summary.most, value)};
    });
    device.status[quantity] = window.length() > 0 ? summary : StatusSummary{last, last, last};
  }
  if (const double woke = woke_at(measurement, device.device); woke > window.start) {
    device.status[Quantity::kAsleep].least = woke >= window.end ? 1 : 0;
    warnings.push_back({WarningCode::kAsleep, device.device.id,
                        fmt::format("it was powered down for {}, and was not read then, as that would wake it",
                                    format_duration(std::min(woke, window.end) - window.start)),
                        "what it draws asleep and while waking is not counted"});
  }
  if (device.status.contains(Quantity::kOtherProcesses) && device.status.at(Quantity::kOtherProcesses).most > 0) {
    warnings.push_back({WarningCode::kSharedDevice, device.device.id,
                        "other programs held it meanwhile, and their energy is in its figure",
                        "measure on a device of your own; truewatt top estimates each one's share"});
  }
}

std::vector<std::pair<Interval, Activity>> split_by_activity(const Measurement& measurement, const Device& device,
                                                             Interval window) {
  constexpr double kLeastContextMib = 100;  // the driver alone holds less
  constexpr std::size_t kMostStretches = 20000;
  const Track* utilization = measurement.find(device.id, Quantity::kUtilization);
  constexpr double kFewestPolls = 10;
  if (utilization == nullptr || device.kind != DeviceKind::kGpu) return {};
  if (window.length() < kFewestPolls * utilization->channel.poll_s) return {};
  const Track* processes = measurement.find(device.id, Quantity::kProcesses);
  const Track* context = processes != nullptr ? processes : measurement.find(device.id, Quantity::kMemoryUsed);

  std::vector<std::pair<Interval, Activity>> stretches;
  const auto add = [&](Interval stretch, Activity activity) {
    if (!stretches.empty() && stretches.back().second == activity) {
      stretches.back().first.end = stretch.end;
    } else if (stretches.size() <= kMostStretches) {
      stretches.emplace_back(stretch, activity);
    }
  };
  for_each_stretch(*utilization->series, window, [&](Interval stretch, double percent) {
    if (percent > 0 || context == nullptr) return add(stretch, percent > 0 ? Activity::kWork : Activity::kIdle);
    for_each_stretch(*context->series, stretch, [&](Interval part, double value) {
      add(part, value >= (processes != nullptr ? 1 : kLeastContextMib) ? Activity::kContextIdle : Activity::kBareIdle);
    });
  });
  if (stretches.size() > kMostStretches) stretches.clear();
  return stretches;
}

bool was_busy_before(const Measurement& measurement, const Device& device) {
  // A CPU always runs something, this program included.
  const double most_percent = device.kind == DeviceKind::kGpu ? 3 : 25;
  const Track* utilization = measurement.find(device.id, Quantity::kUtilization);
  bool busy = false;
  if (utilization != nullptr)
    utilization->series->scan({-kForever, 0}, [&](const Sample& s) { busy = busy || s.value > most_percent; });
  // Without persistence a card waits in its highest state, and drops from it only once a client, such as we, holds it.
  if (const Track* state = measurement.find(device.id, Quantity::kPerformanceState);
      state != nullptr && device.persistence == false && state->series->size() > 0) {
    const double first = state->series->read({-kForever, 0}).front().value;
    state->series->scan(kAllTime, [&](const Sample& s) { busy = busy || s.value > first; });
  }
  return busy;
}

double woke_at(const Measurement& measurement, const Device& device) {
  const Track* asleep = measurement.find(device.id, Quantity::kAsleep);
  if (asleep == nullptr) return -kForever;
  double time = kForever;
  asleep->series->scan(kAllTime, [&](const Sample& s) { time = s.value == 0 ? std::min(time, s.time) : time; });
  return time;
}

}  // namespace truewatt
