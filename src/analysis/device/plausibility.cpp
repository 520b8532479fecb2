#include "analysis/device/plausibility.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace truewatt {
namespace {

/// More than one such device draws. A log's column may still hold the sum of many.
double most_of_one_w(const Device& device) {
  const bool is_chip =
      device.kind == DeviceKind::kGpu || device.kind == DeviceKind::kCpu || device.kind == DeviceKind::kMemory;
  return is_chip ? 3e3 : 30e3;
}

/// The largest number of 16 or 32 bits, signed or not, in watts or a decimal part of one; or a display full of nines.
bool is_sentinel(double watts) {
  return watts == 9999 || watts == 99999 || watts == 999999 ||
         std::ranges::any_of(std::array{1.0, 1e1, 1e2, 1e3, 1e6}, [&](double per_watt) {
           return std::ranges::any_of(std::array{0x7FFFU, 0xFFFFU, 0x7FFFFFFFU, 0xFFFFFFFFU},
                                      [&](unsigned ones) { return std::abs(watts * per_watt / ones - 1) < 2e-6; });
         });
}

/// The readings, or the power of each rise of a counter.
std::vector<double> watts_of(const Series& series, const PollRules& rules) {
  const Samples polls = clean_polls(series.read(kAllTime), rules).samples;
  std::vector<double> watts;
  for (std::size_t i = 0, last = 0; i < polls.size(); ++i) {
    if (!rules.counter) {
      watts.push_back(polls[i].value);
    } else if (polls[i].value != polls[last].value) {
      watts.push_back((polls[i].value - polls[last].value) / (polls[i].time - polls[last].time));
      last = i;
    }
  }
  return watts;
}

}  // namespace

ValidRange plausible_range(const Measurement& measurement, const Device& device) {
  const Track* limit = measurement.find(device.id, Quantity::kPowerLimit);
  if (limit == nullptr || device.limits.max_w || device.limits.critical_w) return valid_range(device);
  // A CPU's limit is for the long run only, and a laptop's may be a quarter of what it draws for a minute.
  const double room = device.kind == DeviceKind::kGpu ? 1 : 3;
  Device limited = device;
  limit->series->scan(kAllTime, [&](const Sample& sample) {
    limited.limits.max_w = std::max(limited.limits.max_w.value_or(0), room * sample.value);
  });
  return valid_range(limited);
}

std::optional<double> ceiling_by_own_range(const Device& device, const Series& series, const PollRules& rules,
                                           const PollHealth& health) {
  constexpr double kFarAbove = 20;
  const bool is_marked = !rules.counter && is_sentinel(health.highest_w);
  if ((health.highest_w <= most_of_one_w(device) && !is_marked) || rules.steps == Steps::kSummed) return std::nullopt;
  const std::vector<double> watts = watts_of(series, rules);
  std::vector<double> levels = watts;
  std::erase(levels, 0);
  std::ranges::sort(levels);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  if (levels.size() == 1 && is_marked && health.highest_w > most_of_one_w(device)) return health.highest_w / 2;
  for (std::size_t i = 1; i < levels.size(); ++i) {
    const double ceiling_w = std::sqrt(levels[i - 1] * levels[i]);
    if (is_marked && i + 1 == levels.size() && levels[i] > 2 * levels[i - 1]) return ceiling_w;
    if (levels[i] <= most_of_one_w(device) || levels[i] < kFarAbove * levels[i - 1]) continue;
    // A real load varies while it lasts.
    const auto varies_up_there = [&](double a, double b) { return a != b && std::min(a, b) > ceiling_w; };
    if (std::ranges::adjacent_find(watts, varies_up_there) == watts.end()) return ceiling_w;
  }
  return std::nullopt;
}

std::vector<Interval> find_silences(const Measurement& measurement, const PollRules& rules, const PollHealth& health) {
  constexpr double kPollsMissed = 20;
  constexpr double kShortestS = 60;
  constexpr double kAlwaysS = 1800;
  // A counter goes on without its logger, unless it restarts.
  std::vector<Interval> silences = rules.counter ? health.breaks : health.gaps;
  if (rules.steps != Steps::kPolled) return silences;
  if (measurement.command || measurement.gaps == GapRule::kBridge) return {};
  const bool skips_all = measurement.gaps == GapRule::kSkip;
  std::erase_if(silences, [&](Interval gap) {
    return gap.length() < (skips_all ? 5 * health.poll_s : std::max(kPollsMissed * health.poll_s, kShortestS));
  });
  double logged_s = health.span.length();
  for (const Interval& gap : silences) logged_s -= gap.length();
  const double session_s = logged_s / static_cast<double>(silences.size() + 1);
  if (!skips_all)
    std::erase_if(silences, [&](Interval gap) { return gap.length() < std::min(2 * session_s, kAlwaysS); });
  return silences;
}

}  // namespace truewatt
