#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

namespace truewatt {

/// Half the width of a 95% interval of a normal distribution, in standard deviations.
constexpr double kZ95 = 1.96;
/// The standard deviation of something spread evenly over a range of 1.
constexpr double kUniformSd = 0.28867513459481287;

constexpr double square(double x) { return x * x; }

/// 0 for no values.
inline double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

/// Of an even count, midway between the two in the middle.
inline double even_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

inline double mean(const std::vector<double>& values) {
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

inline double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double sum = 0;
  for (const double value : values) sum += square(value - centre);
  return std::sqrt(sum / static_cast<double>(values.size() - 1));
}

/// The times between successive items, each of which has a `time`.
template <typename Items>
std::vector<double> time_steps(const Items& items) {
  std::vector<double> steps;
  steps.reserve(items.size());
  for (std::size_t i = 1; i < items.size(); ++i) steps.push_back(items[i].time - items[i - 1].time);
  return steps;
}

}  // namespace truewatt
