#include "estimate/requests/least_squares.hpp"

#include <Eigen/Cholesky>

namespace truewatt {

void LeastSquares::add(const double* terms, double value, double weight) {
  for (Eigen::Index column = 0; column < moments.size(); ++column) {
    const double weighted = weight * terms[column];
    if (weighted == 0) continue;
    moments[column] += weighted * value;
    for (Eigen::Index row = 0; row < moments.size(); ++row) gram(row, column) += weighted * terms[row];
  }
}

Eigen::VectorXd LeastSquares::solve() const {
  using Eigen::VectorXd;
  constexpr double kRoundOff = 1e-10;
  const Eigen::Index size = moments.size();
  // Terms differ in size by many powers of ten.
  const VectorXd scale = gram.diagonal().unaryExpr([](double one) { return one > 0 ? 1 / std::sqrt(one) : 0.0; });
  const Eigen::MatrixXd scaled = scale.asDiagonal() * gram * scale.asDiagonal();
  const VectorXd target = scale.cwiseProduct(moments);
  VectorXd found = VectorXd::Zero(size);
  VectorXd is_free = VectorXd::Zero(size);
  for (Eigen::Index round = 0; round < 3 * size; ++round) {
    Eigen::Index steepest = 0;
    const VectorXd descent = (target - scaled * found).array() * (1 - is_free.array());
    if (descent.maxCoeff(&steepest) <= kRoundOff * target.norm()) break;
    is_free[steepest] = 1;
    for (Eigen::Index blocked = 0; blocked >= 0;) {
      Eigen::MatrixXd part = is_free.asDiagonal() * scaled * is_free.asDiagonal();
      part.diagonal().array() = 1 + kRoundOff;
      const VectorXd wanted = part.llt().solve(is_free.cwiseProduct(target));
      double step = 1;
      blocked = -1;
      for (Eigen::Index i = 0; i < size; ++i) {
        if (wanted[i] >= 0 || found[i] / (found[i] - wanted[i]) >= step) continue;
        step = found[i] / (found[i] - wanted[i]);
        blocked = i;
      }
      found += step * (wanted - found);
      if (blocked >= 0) is_free[blocked] = found[blocked] = 0;
    }
  }
  return scale.cwiseProduct(found).cwiseMax(0);
}

}  // namespace truewatt
