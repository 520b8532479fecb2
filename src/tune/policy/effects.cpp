#include "tune/policy/effects.hpp"

#include <cmath>
#include <utility>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

// Per stretch.
constexpr double kLevelDrift = 0.002;
constexpr double kEffectDrift = 0.0002;
/// What the noise is taken to be before there are repeats. It weighs as much as one.
constexpr double kFirstNoise = 0.015;
constexpr double kNoiseMemory = 50;

}  // namespace

Effects::Effects(double first, double second)
    : mean_{(first + second) / 2}, last_{second}, squares_(square(kFirstNoise) + square(first - second) / 2) {
  covariance_ = {{noise_variance() / 2}};
}

void Effects::add(std::size_t parent, double mean, double sd) {
  std::vector<double> row(mean_.size(), 0);
  if (parent > 0) row = covariance_[parent];
  for (std::size_t i = 0; i < row.size(); ++i) covariance_[i].push_back(row[i]);
  row.push_back(covariance(parent, parent) + square(sd));
  covariance_.push_back(std::move(row));
  mean_.push_back(effect(parent) + mean);
  last_.push_back(std::nan(""));
}

std::pair<double, double> Effects::innovation(std::size_t setting, double value, double own_sd) const {
  const double of_state =
      covariance_[0][0] + (setting > 0 ? 2 * covariance_[0][setting] + covariance_[setting][setting] : 0);
  return {value - level() - effect(setting), std::sqrt(of_state + std::max(noise_variance(), square(own_sd)))};
}

void Effects::doubt_noise() { squares_ += 2 * noise_variance(); }

void Effects::observe(std::size_t setting, double value, double own_sd) {
  if (const double last = std::exchange(last_[setting], value); !std::isnan(last)) {
    const double kept = std::min(kNoiseMemory / repeats_, 1.0);
    squares_ = kept * squares_ + square(value - last) / 2;
    repeats_ = kept * repeats_ + 1;
  }
  for (std::size_t i = 0; i < mean_.size(); ++i) covariance_[i][i] += square(i == 0 ? kLevelDrift : kEffectDrift);
  const auto [miss, sd] = innovation(setting, value, own_sd);
  std::vector<double> gain = covariance_[0];
  for (std::size_t i = 0; i < gain.size(); ++i) gain[i] = (gain[i] + (setting > 0 ? covariance_[setting][i] : 0)) / sd;
  for (std::size_t i = 0; i < gain.size(); ++i) {
    mean_[i] += gain[i] * miss / sd;
    for (std::size_t j = 0; j < gain.size(); ++j) covariance_[i][j] -= gain[i] * gain[j];
  }
}

}  // namespace truewatt
