#pragma once

#include <Eigen/Core>

namespace truewatt {

/// The normal equations of a weighted linear fit whose coefficients cannot be negative.
struct LeastSquares {
  explicit LeastSquares(Eigen::Index terms)
      : gram(Eigen::MatrixXd::Zero(terms, terms)), moments(Eigen::VectorXd::Zero(terms)) {}

  void add(const double* terms, double value, double weight);
  /// By the active set method of Lawson and Hanson, "Solving Least Squares Problems", chapter 23.
  [[nodiscard]] Eigen::VectorXd solve() const;

  Eigen::MatrixXd gram;
  Eigen::VectorXd moments;
};

}  // namespace truewatt
