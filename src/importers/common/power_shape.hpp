#pragma once

#include <array>

#include "core/data/measurement.hpp"

namespace truewatt {

/// A device's mean power in stretches that are spread over a log, for holding one device against others.
class PowerShape {
 public:
  PowerShape() = default;
  /// Stretches last at most `longest_s`, so that a long log costs no more than a short one.
  PowerShape(const Track& track, Interval log, double longest_s);

  PowerShape& operator+=(const PowerShape& other);
  [[nodiscard]] PowerShape times(double factor) const;
  /// Ranks by what is usual, which false readings do not move.
  [[nodiscard]] std::pair<double, double> size() const;
  /// Whether the two agree within this share nearly throughout.
  [[nodiscard]] bool follows(const PowerShape& other, double share) const;
  /// The same on the whole, as a smoothed copy is.
  [[nodiscard]] bool resembles(const PowerShape& other) const;
  /// Whether it draws clearly more than the other at times, and so is no part of it.
  [[nodiscard]] bool passes(const PowerShape& other) const;

 private:
  static constexpr std::size_t kStretches = 24;
  /// Of the stretches in which both were read.
  [[nodiscard]] double share_where(const PowerShape& other, const auto& holds) const;

  std::array<double, kStretches> watts_{};  // NaN where it was not read
};

}  // namespace truewatt
