#pragma once

#include <algorithm>
#include <cmath>

namespace truewatt {

/// An estimate with the parts of its 95% interval, kept apart because they add up in different ways.
struct Energy {
  double joules = 0;
  double noise_j = 0;  ///< half-width from errors that are independent between devices
  double model_j = 0;  ///< half-width from errors that devices share
  double below_j = 0;  ///< how much lower another plausible account of the readings comes out
  double above_j = 0;
  double raw_j = 0;  ///< what adding up the readings gives

  [[nodiscard]] double spread_j() const { return std::hypot(noise_j, model_j); }
  // Noise can push the estimate of a very short stretch below zero, which no device can do.
  [[nodiscard]] double best_j() const { return std::max(joules, 0.0); }
  [[nodiscard]] double low_j() const { return std::max(joules - spread_j() - below_j, 0.0); }
  [[nodiscard]] double high_j() const { return best_j() + spread_j() + above_j; }
  /// How far the interval reaches from the estimate on its longer side.
  [[nodiscard]] double reach_j() const { return spread_j() + std::max(below_j, above_j); }
  [[nodiscard]] bool resolved() const { return reach_j() <= kResolvedReach * best_j(); }

  Energy& operator+=(const Energy& other) {
    joules += other.joules;
    noise_j = std::sqrt(noise_j * noise_j + other.noise_j * other.noise_j);
    model_j += other.model_j;
    below_j += other.below_j;
    above_j += other.above_j;
    raw_j += other.raw_j;
    return *this;
  }

  [[nodiscard]] Energy scaled(double factor) const {
    const double size = std::abs(factor);
    const bool flips = factor < 0;
    return {joules * factor,
            noise_j * size,
            model_j * size,
            (flips ? above_j : below_j) * size,
            (flips ? below_j : above_j) * size,
            raw_j * factor};
  }

  static constexpr double kResolvedReach = 0.2;
};

}  // namespace truewatt
