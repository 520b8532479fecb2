#include "importers/common/held_readings.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

struct Pace {
  double quick_s = 0;      ///< between rows while the reading moves
  double heartbeat_s = 0;  ///< while it does not; 0 if there are no such rows
  bool reports_changes = false;
};

Pace pace_of(const Samples& watts) {
  const std::vector<double> steps = time_steps(watts);
  Pace pace{quantile(steps, 0.05)};
  const auto is_long = [&](std::size_t i) { return i < steps.size() && steps[i] > std::max(5 * pace.quick_s, 2.0); };
  std::vector<double> still_s;
  double waits = 0;
  double in_a_row = 0;
  double jumps = 0;
  double all_jumps = 0;
  double repeats = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto [low, high] = std::minmax(watts[i].value, watts[i + 1].value);
    const bool is_jump = high > 1.3 * low + 1;
    repeats += low == high ? 1 : 0;
    all_jumps += is_jump ? 1 : 0;
    if (!is_long(i)) continue;
    ++waits;
    in_a_row += is_long(i + 1) ? 1 : 0;
    jumps += is_jump ? 1 : 0;
    if (high <= 1.1 * low + 1) still_s.push_back(steps[i]);
  }
  if (in_a_row >= std::max(waits / 2, 2.0) && static_cast<double>(still_s.size()) >= 0.6 * waits)
    pace.heartbeat_s = median(still_s);
  // A wait that ends with a jump ended because of it.
  pace.reports_changes = jumps >= std::max(0.7 * waits, 3.0) && repeats <= 0.05 * static_cast<double>(steps.size());
  // So did all, if the rows keep no pace at all, as those of a thermostat.
  if (steps.size() >= 8 && pace.quick_s > 5 && quantile(steps, 0.8) > 2 * quantile(steps, 0.2) &&
      all_jumps >= 0.9 * static_cast<double>(steps.size()))
    return {.quick_s = 1, .reports_changes = true};
  return pace;
}

}  // namespace

std::optional<HeldReadings> as_held(const Samples& watts, const std::vector<double>& absent, bool is_certain) {
  constexpr double kLongestUnconfirmedS = 3600;
  constexpr double kBeatsMissed = 10;
  if (watts.size() < 2) return std::nullopt;
  const Pace pace = pace_of(watts);
  if (!is_certain && pace.heartbeat_s == 0 && !pace.reports_changes) return std::nullopt;
  const double longest_s = is_certain             ? kForever
                           : pace.heartbeat_s > 0 ? kBeatsMissed * pace.heartbeat_s
                                                  : kLongestUnconfirmedS;
  HeldReadings held{{{watts.front().time, 0}}};
  double joules = 0;
  double variance = 0;
  for (std::size_t i = 1; i < watts.size(); ++i) {
    const Sample& before = watts[i - 1];
    const double wait_s = watts[i].time - before.time;
    const auto lost = std::ranges::upper_bound(absent, before.time);
    const double until =
        wait_s > longest_s ? before.time : std::min(watts[i].time, lost == absent.end() ? kForever : *lost);
    const double step_j = std::max(before.value, 0.0) * (until - before.time);
    joules += step_j;
    if (until > before.time) held.counter.push_back({until, held.counter.back().value + step_j});
    if (until < watts[i].time) {
      held.counter.push_back({watts[i].time, held.counter.back().value - kRestartJ});
      continue;
    }
    // A row that comes with the beat may report a change that is as old as the row before.
    const bool is_beat = pace.heartbeat_s > 0 && wait_s > 0.9 * pace.heartbeat_s;
    variance += square((watts[i].value - before.value) * (is_beat ? wait_s : std::min(wait_s, pace.quick_s)) / 2);
  }
  held.stated_share = joules > 0 ? std::min(kZ95 * std::sqrt(variance) / joules, 1.0) : 0;
  return held;
}

}  // namespace truewatt
