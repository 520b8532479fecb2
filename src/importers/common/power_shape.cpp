#include "importers/common/power_shape.hpp"

#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// NaN if there is no reading. A counter's restarts are left out.
double mean_watts(const Samples& samples, bool is_counter, Interval stretch) {
  double joules = 0;
  double seconds = 0;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    const Sample& a = samples[i - 1];
    const Sample& b = samples[i];
    const Interval part = Interval{a.time, b.time}.within(stretch);
    if (part.length() <= 0 || (is_counter && b.value < a.value)) continue;
    const double slope = (b.value - a.value) / (b.time - a.time);
    joules += part.length() * (is_counter ? slope : a.value + slope * (part.middle() - a.time));
    seconds += part.length();
  }
  if (seconds > 0) return joules / seconds;
  const bool is_snapshot = !is_counter && samples.size() == 1 && stretch.widened(1e-9).contains(samples.front().time);
  return is_snapshot ? samples.front().value : std::nan("");
}

}  // namespace

PowerShape::PowerShape(const Track& track, Interval log, double longest_s) {
  const double apart_s = log.length() / kStretches;
  for (std::size_t i = 0; i < kStretches; ++i) {
    const double start = log.start + apart_s * static_cast<double>(i);
    const Interval stretch{start, start + std::min(apart_s, longest_s)};
    watts_.at(i) = mean_watts(track.series->read(stretch), !is_power(track.channel.quantity), stretch);
  }
}

PowerShape& PowerShape::operator+=(const PowerShape& other) {
  for (std::size_t i = 0; i < kStretches; ++i) watts_.at(i) += other.watts_.at(i);
  return *this;
}

PowerShape PowerShape::times(double factor) const {
  PowerShape scaled = *this;
  for (double& watts : scaled.watts_) watts *= factor;
  return scaled;
}

std::pair<double, double> PowerShape::size() const {
  std::vector<double> read;
  std::ranges::copy_if(watts_, std::back_inserter(read), [](double watts) { return std::isfinite(watts); });
  return {median(read), mean(read)};
}

double PowerShape::share_where(const PowerShape& other, const auto& holds) const {
  double both = 0;
  double count = 0;
  for (std::size_t i = 0; i < kStretches; ++i) {
    if (std::isnan(watts_.at(i) + other.watts_.at(i))) continue;
    ++both;
    count += holds(watts_.at(i), other.watts_.at(i)) ? 1 : 0;
  }
  return both > 0 ? count / both : 0;
}

bool PowerShape::follows(const PowerShape& other, double share) const {
  return size().second > 0 && std::abs(size().second - other.size().second) < size().second / 2 &&
         share_where(other, [&](double a, double b) { return std::abs(a - b) <= share * std::max(a, b); }) >= 0.8;
}

bool PowerShape::resembles(const PowerShape& other) const {
  return follows(other, 0.05) || std::abs(size().second - other.size().second) < 0.06 * size().second;
}

bool PowerShape::passes(const PowerShape& other) const {
  // A false reading spoils two stretches at most.
  return share_where(other, [](double a, double b) { return a > 1.1 * b; }) > 0.1;
}

}  // namespace truewatt
