#include "tune/policy/phase.hpp"

#include <utility>
#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// A saving below this is not worth a change, and may be the sensor's doing.
constexpr double kLeastSaving = 0.01;

double log_power(const Stretch::Sample& sample) { return std::log(sample.step_j / sample.pace_s); }

}  // namespace

Phase::Phase(int its_name, const Stretch::Sample& first, const Stretch::Sample& second, Rungs deepest,
             double most_slowdown)
    : name(its_name),
      arms{{{std::vector(deepest.caps.size(), 0)}, 0, 2}},
      cycle_(second.cycle),
      deepest_(std::move(deepest)),
      most_slowdown_(most_slowdown),
      time_(std::log(first.pace_s), std::log(second.pace_s)),
      power_(log_power(first), log_power(second)) {
  add_below(0, {std::vector(deepest_.caps.size(), 1)}, 0);
  if (arms.size() == 1) add_below(0, {arms[0].setting.caps, 1}, 0);
}

std::optional<std::size_t> Phase::find(const Rungs& setting) const {
  const auto found = std::ranges::find(arms, setting, &Arm::setting);
  return found == arms.end() ? std::nullopt : std::optional<std::size_t>(found - arms.begin());
}

void Phase::add_below(std::size_t parent, const Rungs& move, double slowdown) {
  constexpr std::size_t kMostArms = 160;
  constexpr double kRungSd = 0.08;
  Rungs setting = arms[parent].setting;
  for (std::size_t i = 0; i < move.caps.size(); ++i)
    setting.caps[i] = std::min(setting.caps[i] + move.caps[i], deepest_.caps[i]);
  setting.clock = std::min(setting.clock + move.clock, deepest_.clock);
  if (arms.size() == kMostArms || find(setting)) return;
  arms.push_back({std::move(setting), parent});
  // Each rung tends to cost twice the time of the one before.
  const double expected = 2 * std::max(slowdown, 0.0);
  time_.add(parent, expected, kRungSd + expected);
  power_.add(parent, 0, 2 * kRungSd);
}

void Phase::grow(std::size_t arm) {
  // A setting past the limit is still of use for part of the time.
  constexpr double kFurthestPastLimit = 0.08;
  constexpr std::size_t kMostBranchedDevices = 16;
  const std::size_t parent = arms[arm].parent;
  const std::size_t devices = deepest_.caps.size();
  Rungs move = arms[arm].setting;
  for (std::size_t i = 0; i < devices; ++i) move.caps[i] -= arms[parent].setting.caps[i];
  move.clock -= arms[parent].setting.clock;
  const bool is_trunk = arms[arm].setting.clock == 0 && std::ranges::count(move.caps, 1) == std::ssize(move.caps);
  const bool has_paid = outlook(arm).saving - outlook(parent).saving > kLeastSaving / static_cast<double>(devices);
  if (outlook(arm).slowdown < most_slowdown_ + kFurthestPastLimit && (is_trunk || has_paid))
    add_below(arm, move, time_.effect(arm) - time_.effect(parent));

  const std::size_t best = best_to_hold();
  if (std::ranges::count(arms, 0, &Arm::tries) > 0 || arms[best].tries < 3 ||
      std::exchange(arms[best].has_branches, true))
    return;
  add_below(best, {std::vector(devices, 0), 1}, 0);
  for (std::size_t i = 0; devices > 1 && i < std::min(devices, kMostBranchedDevices); ++i) {
    for (const int own : {0, 1}) {
      Rungs branch{std::vector(devices, 1 - own)};
      branch.caps[i] = own;
      add_below(best, branch, 0);
    }
  }
}

double Phase::surprise(std::size_t arm, const Stretch::Sample& sample) const {
  constexpr double kLeastTimeSd = 0.008;
  constexpr double kLeastPowerSd = 0.01;
  const auto [slower, time_sd] = time_.innovation(arm, std::log(sample.pace_s), sample.pace_sd);
  const auto [higher, power_sd] = power_.innovation(arm, log_power(sample), 0);
  if (sample.cycle != cycle_) return kForever;
  // Before a setting is tried, nothing but physics tells how slow it is.
  const double room = arms[arm].tries == 0 ? -std::log1p(-most_lost(arms[arm].setting)) : 0;
  return std::max(std::max(slower - room, -slower) / std::max(time_sd, kLeastTimeSd),
                  std::abs(higher) / std::max(power_sd, kLeastPowerSd));
}

bool Phase::could_give(const Rungs& setting, const Stretch::Sample& sample) const {
  constexpr double kSds = 3;
  if (sample.cycle != cycle_) return false;
  for (std::size_t arm = 0; arm < arms.size(); ++arm) {
    const Rungs& own = arms[arm].setting;
    if (arms[arm].tries == 0 || own.clock > setting.clock ||
        !std::ranges::equal(own.caps, setting.caps, std::less_equal{}))
      continue;
    const auto [slower, time_sd] = time_.innovation(arm, std::log(sample.pace_s), sample.pace_sd);
    const auto [higher, power_sd] = power_.innovation(arm, log_power(sample), 0);
    if (slower < -kSds * time_sd || higher > kSds * power_sd || (own == setting && surprise(arm, sample) > kSds))
      return false;
  }
  return true;
}

void Phase::observe(std::size_t arm, const Stretch::Sample& sample) {
  time_.observe(arm, std::log(sample.pace_s), sample.pace_sd);
  power_.observe(arm, log_power(sample), 0);
  ++arms[arm].tries;
  ++stretches;
  if (arm == 0) last_control = stretches;
  grow(arm);
}

void Phase::doubt_noise() {
  time_.doubt_noise();
  power_.doubt_noise();
}

void Phase::bar(std::size_t arm) {
  constexpr std::size_t kFirstBar = 20;
  arms[arm].barred_until = stretches + (kFirstBar << std::min(arms[arm].strikes++, 10));
}

bool Phase::is_allowed(std::size_t arm) const {
  return arm == 0 || (arms[arm].barred_until <= stretches && arms[arm].setting.clock <= deepest_.clock &&
                      is_allowed(arms[arm].parent));
}

Phase::Outlook Phase::outlook(std::size_t arm, double hope) const {
  const double time_variance = time_.covariance(arm, arm);
  return {std::expm1(time_.effect(arm) - hope * std::sqrt(time_variance)),
          -std::expm1(time_.effect(arm) + power_.effect(arm) -
                      hope * std::sqrt(time_variance + power_.covariance(arm, arm))) -
              (arm > 0 ? kLeastSaving * std::clamp(std::abs(hope), 0.0, 1.0) : 0)};
}

std::size_t Phase::best_to_hold() const {
  std::size_t best = 0;
  for (std::size_t arm = 1; arm < arms.size(); ++arm) {
    if (arms[arm].tries > 0 && is_allowed(arm) && outlook(arm).slowdown <= most_slowdown_ &&
        outlook(arm, -kZ95).saving > outlook(best, -kZ95).saving)
      best = arm;
  }
  return best;
}

std::pair<double, double> Phase::lost_s() const {
  double lost = 0;
  double variance = 0;
  const auto unslowed_s = [&](std::size_t arm) { return arms[arm].seconds * std::exp(-time_.effect(arm)); };
  for (std::size_t a = 1; a < arms.size(); ++a) {
    lost += arms[a].seconds - unslowed_s(a);
    for (std::size_t b = 1; b < arms.size(); ++b) variance += unslowed_s(a) * arms[b].seconds * time_.covariance(a, b);
  }
  return {lost, std::sqrt(std::max(variance, 0.0))};
}

double Phase::seconds() const {
  double sum = 0;
  for (const Arm& arm : arms) sum += arm.seconds;
  return sum;
}

}  // namespace truewatt
