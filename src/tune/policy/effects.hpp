#pragma once

#include <vector>

namespace truewatt {

/// A Kalman filter for the logarithm of one quantity under several settings:
///
///   observed = level(t) + effect[setting] + noise
///
/// The level is a random walk, so that a card that warms up is not taken for an effect. Setting 0 has none.
/// The noise is learned from repeats.
class Effects {
 public:
  Effects(double first, double second);

  /// Adds a setting whose effect is its parent's, plus about `mean`.
  void add(std::size_t parent, double mean, double sd);
  /// `own_sd` is what the observation says of its own noise.
  void observe(std::size_t setting, double value, double own_sd);
  /// How far the value lies from what is expected, and the standard deviation of that.
  [[nodiscard]] std::pair<double, double> innovation(std::size_t setting, double value, double own_sd) const;
  /// For an observation that is not believed, yet may show that the noise is larger than was thought.
  void doubt_noise();

  [[nodiscard]] double level() const { return mean_[0]; }
  [[nodiscard]] double effect(std::size_t setting) const { return setting == 0 ? 0 : mean_[setting]; }
  [[nodiscard]] double covariance(std::size_t a, std::size_t b) const {
    return a == 0 || b == 0 ? 0 : covariance_[a][b];
  }
  [[nodiscard]] double noise_variance() const { return squares_ / repeats_; }

 private:
  std::vector<double> mean_;  // the level, and then the effects
  std::vector<std::vector<double>> covariance_;
  std::vector<double> last_;  // observed under each setting; NaN for none
  double squares_;
  double repeats_ = 2;
};

}  // namespace truewatt
