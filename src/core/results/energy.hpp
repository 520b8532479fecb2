#pragma once

#include <algorithm>
#include <cmath>

namespace truewatt {

/// An estimate with the parts of its 95% interval, kept apart because they add up in different ways.
struct Energy {
  double joules = 0;
  double independent_j = 0;  ///< half-width from errors that are independent between devices
  double correlated_j = 0;   ///< half-width from errors that devices share
  double below_j = 0;        ///< how much lower another plausible account of the readings comes out
  double above_j = 0;
  double raw_j = 0;  ///< what adding up the readings gives

  [[nodiscard]] double half_width_j() const { return std::hypot(independent_j, correlated_j); }
  // Noise can push the estimate of a very short stretch below zero, which no device can do.
  [[nodiscard]] double best_j() const { return std::max(joules, 0.0); }
  [[nodiscard]] double low_j() const { return std::max(joules - half_width_j() - below_j, 0.0); }
  [[nodiscard]] double high_j() const { return best_j() + half_width_j() + above_j; }
  /// How far the interval reaches from the estimate on its longer side.
  [[nodiscard]] double max_deviation_j() const { return half_width_j() + std::max(below_j, above_j); }
  [[nodiscard]] bool resolved() const { return max_deviation_j() <= kResolvedReach * best_j(); }

  Energy& operator+=(const Energy& other) {
    joules += other.joules;
    independent_j = std::sqrt(independent_j * independent_j + other.independent_j * other.independent_j);
    correlated_j += other.correlated_j;
    below_j += other.below_j;
    above_j += other.above_j;
    raw_j += other.raw_j;
    return *this;
  }

  [[nodiscard]] Energy scaled(double factor) const {
    const double size = std::abs(factor);
    const bool flips = factor < 0;
    return {joules * factor,
            independent_j * size,
            correlated_j * size,
            (flips ? above_j : below_j) * size,
            (flips ? below_j : above_j) * size,
            raw_j * factor};
  }

  static constexpr double kResolvedReach = 0.2;
};

}  // namespace truewatt
