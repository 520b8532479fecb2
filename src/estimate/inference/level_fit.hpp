#pragma once

#include <vector>

#include "estimate/inference/matrix.hpp"
#include "estimate/inference/smoother.hpp"
#include "estimate/model/levels.hpp"

namespace truewatt {

/// Generalised least squares for the levels, with the process noise in V:
///   b = (X' V^-1 X + L)^-1 X' V^-1 y
class LevelFit {
 public:
  /// Each level is expected within its `sd_w` of its parent, and the root that close to zero.
  LevelFit(const Smoother& smoother, const Levels& levels, const std::vector<double>& data);

  [[nodiscard]] const std::vector<double>& watts() const { return watts_; }
  /// Minus the logarithm of the data's likelihood, with the levels integrated out.
  [[nodiscard]] double neg_log_likelihood() const { return neg_log_likelihood_; }
  /// Fits levels to each column of whitened readings, and takes what they explain out of those readings.
  [[nodiscard]] Matrix take_levels_from(Matrix& whitened) const;

  /// Fits again with the spread that the readings show among the children of each level (empirical Bayes), and
  /// returns it. Children that they cannot tell apart then stay near their parent. Those as free as the root stay free.
  std::vector<double> learn_spread();
  /// Draws each level below `floor_w` towards its parent, until it is no longer below.
  void keep_above(double floor_w);

 private:
  void solve();

  int count_;
  const std::vector<int>& parent_;
  std::vector<double> sd_w_;
  double half_log_determinant_;  // of V
  Matrix design_;                // whitened; the data are its last column
  Matrix products_;              // of its columns
  Matrix factor_;                // Cholesky factor of the levels' precision
  std::vector<double> watts_;
  double neg_log_likelihood_ = 0;
};

}  // namespace truewatt
