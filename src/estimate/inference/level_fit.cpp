#include "estimate/inference/level_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>

namespace truewatt {
namespace {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<Dense> view(Matrix& matrix) {
  return {matrix[0], static_cast<Eigen::Index>(matrix.rows()), static_cast<Eigen::Index>(matrix.width())};
}

Eigen::Map<const Dense> view(const Matrix& matrix) {
  return {matrix[0], static_cast<Eigen::Index>(matrix.rows()), static_cast<Eigen::Index>(matrix.width())};
}

void solve_in_place(const Matrix& factor, Matrix& right) {
  view(factor).triangularView<Eigen::Lower>().solveInPlace(view(right));
  view(factor).transpose().triangularView<Eigen::Upper>().solveInPlace(view(right));
}

}  // namespace

LevelFit::LevelFit(const Smoother& smoother, const Levels& levels, const std::vector<double>& data, double prior_sd_w)
    : count_(levels.count()), design_(smoother.whiten_levels(count_, data)), factor_(count_, count_), watts_(count_) {
  Dense products = Dense::Zero(count_ + 1, count_ + 1);
  products.selfadjointView<Eigen::Lower>().rankUpdate(view(design_).transpose());

  Dense precision = products.topLeftCorner(count_, count_);
  precision.diagonal() *= 1 + 1e-13;  // rounding must not undo the prior where two levels cannot be told apart
  const double tie = 1 / (prior_sd_w * prior_sd_w);
  for (int level = 0; level < count_; ++level) {
    precision(level, level) += tie;
    if (level == 0) continue;
    precision(levels.parent[level], levels.parent[level]) += tie;
    precision(level, levels.parent[level]) -= tie;
  }
  view(factor_) = precision.llt().matrixL();

  Matrix solution(count_, 1);
  view(solution) = products.row(count_).head(count_).transpose();
  solve_in_place(factor_, solution);
  double misfit = products(count_, count_);
  neg_log_likelihood_ = smoother.half_log_determinant();
  for (int level = 0; level < count_; ++level) {
    watts_[level] = solution[level][0];
    misfit -= products(count_, level) * watts_[level];
    neg_log_likelihood_ += std::log(factor_[level][level] * prior_sd_w);
  }
  neg_log_likelihood_ += misfit / 2;
}

Matrix LevelFit::take_levels_from(Matrix& whitened) const {
  Matrix levels(count_, whitened.width());
  view(levels).noalias() = view(design_).leftCols(count_).transpose() * view(whitened);
  solve_in_place(factor_, levels);
  view(whitened).noalias() -= view(design_).leftCols(count_) * view(levels);
  return levels;
}

}  // namespace truewatt
