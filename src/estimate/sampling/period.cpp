#include "estimate/sampling/period.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <set>
#include <vector>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostChanges = 600;

/// When the value changed, taken as midway between the two polls.
Samples changes_of(std::span<const Sample> polls, double longest_bracket) {
  Samples changes;
  for (std::size_t i = 1; i < polls.size() && changes.size() < kMostChanges; ++i) {
    if (polls[i].value != polls[i - 1].value && polls[i].time - polls[i - 1].time <= longest_bracket) {
      changes.push_back({(polls[i].time + polls[i - 1].time) / 2, polls[i].value});
    }
  }
  return changes;
}

constexpr std::size_t kCirclePoints = 2048;

/// A table, since a search needs some million sines.
const std::vector<std::complex<double>>& unit_circle() {
  static const auto kPoints = [] {
    std::vector<std::complex<double>> points(kCirclePoints);
    for (std::size_t i = 0; i < kCirclePoints; ++i)
      points[i] = std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(i) / kCirclePoints);
    return points;
  }();
  return kPoints;
}

/// How well the changes keep to a rhythm of this period, from 0 to 1. Judged in stretches, since real ticks drift.
double coherence(const Samples& changes, double period, double stretch) {
  const auto& circle = unit_circle();
  const double points_per_s = kCirclePoints / period;
  std::complex<double> sum;
  double stretch_start = changes.front().time;
  double agreement = 0;
  double pairs = 0;
  double count = 0;
  const auto end_stretch = [&] {
    agreement += std::norm(sum) - count;
    pairs += count * (count - 1);
    sum = count = 0;
  };
  for (const Sample& change : changes) {
    if (change.time - stretch_start > stretch) {
      end_stretch();
      stretch_start = change.time;
    }
    sum += circle[static_cast<std::size_t>(static_cast<long>((change.time - stretch_start) * points_per_s)) %
                  kCirclePoints];
    ++count;
  }
  end_stretch();
  return pairs > 0 ? std::sqrt(std::max(agreement, 0.0) / pairs) : 0;
}

std::optional<double> search(const Samples& changes, double shortest, double longest) {
  constexpr double kTicksPerStretch = 48;
  if (changes.size() < 4 || shortest >= longest) return std::nullopt;
  const double stretch = kTicksPerStretch * (shortest + longest) / 2;
  double best = 0;
  double best_score = 0;
  const auto scan = [&](double from, double to, double ratio) {
    const auto steps = static_cast<int>(std::log(to / from) / std::log(ratio));
    for (int step = 0; step <= steps; ++step) {
      const double period = from * std::pow(ratio, step);
      const double score = coherence(changes, period, stretch);
      if (score > best_score) std::tie(best, best_score) = std::pair(period, score);
    }
  };
  const double coarse = 1 + 0.15 / kTicksPerStretch;
  scan(shortest, longest, coarse);
  if (best > 0) scan(best / coarse, best * coarse, 1 + 0.005 / kTicksPerStretch);
  // A few changes agree with some period or other by chance.
  const double needed = std::clamp(3 / std::sqrt(static_cast<double>(changes.size())), 0.4, 0.9);
  return best_score >= needed ? std::optional(best) : std::nullopt;
}

/// Below this many polls per update, the changes follow the rhythm of the polls instead.
constexpr double kFewestPollsPerTick = 1.4;

}  // namespace

std::optional<double> find_period(std::span<const Sample> polls) {
  const double poll_step = median(time_steps(polls));
  const Samples changes = changes_of(polls, 3 * poll_step);
  // Flipping between a few values shows the rhythm of the load or of rounding, not the sensor's.
  std::set<double> values;
  for (const Sample& change : changes) values.insert(change.value);
  if (values.size() < 6) return std::nullopt;

  const std::vector<double> gaps = time_steps(changes);
  const double short_gap = quantile(gaps, 0.2);
  const auto found = search(changes, std::max(short_gap - 1.2 * poll_step, kFewestPollsPerTick * poll_step),
                            1.03 * short_gap + 1.2 * poll_step);
  if (!found) return std::nullopt;
  const auto too_soon = std::ranges::count_if(gaps, [&](double gap) { return gap < *found - 2 * poll_step; });
  return static_cast<double>(too_soon) <= 0.1 * static_cast<double>(gaps.size()) ? found : std::nullopt;
}

SettledPeriod settle_period(std::span<const Sample> polls, double expected_s) {
  constexpr double kLeeway = 0.06;
  if (expected_s <= 0) return {find_period(polls).value_or(0)};
  const double poll_step = median(time_steps(polls));
  const std::vector<double> gaps = time_steps(changes_of(polls, 0.4 * expected_s));
  const auto too_soon = std::ranges::count_if(gaps, [&](double gap) { return gap < 0.5 * expected_s; });
  const bool is_quicker = 4 * too_soon > static_cast<long>(gaps.size());
  if (!is_quicker) {
    if (expected_s < kFewestPollsPerTick * poll_step) return {expected_s};
    const Samples changes = changes_of(polls, 0.75 * expected_s);
    // A slower grid fits the expected one too.
    if (const auto slower = find_period(polls); slower > 1.5 * expected_s) return {slower.value_or(0), true};
    // Over a few ticks, the expected period is more exact than a fitted one.
    if (changes.size() < 10) return {expected_s};
    if (const auto near = search(changes, (1 - kLeeway) * expected_s, (1 + kLeeway) * expected_s)) return {*near};
  }
  if (const auto found = find_period(polls)) return {*found, std::abs(*found / expected_s - 1) > kLeeway};
  return is_quicker ? SettledPeriod{quantile(gaps, 0.1), true} : SettledPeriod{expected_s};
}

}  // namespace truewatt
