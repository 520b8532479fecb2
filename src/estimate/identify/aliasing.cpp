#include "estimate/identify/aliasing.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/statistics.hpp"
#include "estimate/options.hpp"

namespace truewatt {
namespace {

/// The readings at which the values pass from the lower third of their range to the upper, or back.
std::vector<std::size_t> crossings(const std::vector<double>& values, double low, double range) {
  std::vector<std::size_t> found;
  int side = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const int now = values[k] > low + range * 2 / 3 ? 1 : values[k] < low + range / 3 ? -1 : side;
    if (side != 0 && now != side) found.push_back(k);
    side = now;
  }
  return found;
}

}  // namespace

Aliasing find_aliasing(const Readings& readings, const std::vector<double>& unexplained, const SensorModel& model,
                       double scale_w) {
  const double blind = readings.counter ? 0 : model.unobserved_fraction(readings.spacing_s);
  const double low = quantile(unexplained, 0.03);
  const double range = quantile(unexplained, 0.97) - low;
  if (blind < kEstimator.thresholds.part_time || range < kEstimator.thresholds.aliasing_swing * scale_w) return {};
  const std::vector<std::size_t> turns = crossings(unexplained, low, range);
  if (turns.size() < 4) return {};

  std::vector<double> cycles;
  for (std::size_t i = 2; i < turns.size(); ++i) cycles.push_back(static_cast<double>(turns[i] - turns[i - 2]));
  const double cycle = median(cycles);
  const auto steady = std::ranges::count_if(
      cycles, [&](double c) { return std::abs(c - cycle) <= kEstimator.thresholds.aliasing_cycle_spread * cycle + 1; });
  if (cycle < kEstimator.thresholds.aliasing_least_cycle || cycle > kEstimator.thresholds.aliasing_most_cycle ||
      4 * static_cast<std::size_t>(steady) < 3 * cycles.size())
    return {};

  // The load slides through the sensor's view a little with each tick, so readings spend time between its two levels.
  const auto between =
      std::ranges::count_if(std::span(unexplained).subspan(turns.front(), turns.back() - turns.front()),
                            [&](double value) { return std::abs(value - low - range / 2) < range / 6; });
  if (static_cast<double>(between) < (1 - blind) / 4 * static_cast<double>(turns.back() - turns.front())) return {};

  const std::size_t whole_cycles_end = turns[(turns.size() - 1) / 2 * 2];
  const double centre = mean({unexplained.begin() + static_cast<std::ptrdiff_t>(turns.front()),
                              unexplained.begin() + static_cast<std::ptrdiff_t>(whole_cycles_end)});
  Aliasing aliasing{cycle * readings.spacing_s};
  const auto start_of = [&](std::size_t k) { return readings.all[k].time - model.delay_s - readings.spacing_s / 2; };
  aliasing.excess.step(start_of(turns.front()), 0);
  for (std::size_t k = turns.front(); k < turns.back(); ++k) aliasing.excess.step(start_of(k), centre - unexplained[k]);
  aliasing.excess.step(start_of(turns.back()), 0);
  return aliasing;
}

}  // namespace truewatt
