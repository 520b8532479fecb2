#pragma once

#include <algorithm>
#include <limits>

namespace truewatt {

constexpr double kForever = std::numeric_limits<double>::infinity();

/// A stretch of time, in seconds from the start of a measurement.
struct Interval {
  double start = 0;
  double end = 0;

  [[nodiscard]] double length() const { return end - start; }
  [[nodiscard]] double middle() const { return (start + end) / 2; }
  [[nodiscard]] bool contains(double time) const { return time >= start && time <= end; }
  [[nodiscard]] Interval moved(double by) const { return {start + by, end + by}; }
  [[nodiscard]] Interval widened(double margin) const { return {start - margin, end + margin}; }
  [[nodiscard]] Interval reaching(double time) const { return {std::min(start, time), std::max(end, time)}; }
  /// The part that lies within `bounds`; of no length if there is none.
  [[nodiscard]] Interval within(Interval bounds) const {
    return {std::clamp(start, bounds.start, bounds.end), std::clamp(end, bounds.start, bounds.end)};
  }
};

constexpr Interval kAllTime{-kForever, kForever};

}  // namespace truewatt
