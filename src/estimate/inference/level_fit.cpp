#include "estimate/inference/level_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"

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

LevelFit::LevelFit(const Smoother& smoother, const Levels& levels, const std::vector<double>& data)
    : count_(levels.count()),
      parent_(levels.parent),
      sd_w_(levels.sd_w),
      half_log_determinant_(smoother.half_log_determinant()),
      design_(smoother.whiten_levels(count_, data)),
      products_(count_ + 1, count_ + 1),
      factor_(count_, count_),
      watts_(count_) {
  view(products_).selfadjointView<Eigen::Lower>().rankUpdate(view(design_).transpose());
  solve();
}

void LevelFit::solve() {
  Dense precision = view(products_).topLeftCorner(count_, count_);
  precision.diagonal() *= 1 + 1e-13;  // rounding must not undo the prior where two levels cannot be told apart
  for (int level = 0; level < count_; ++level) {
    const double tie = 1 / square(sd_w_[level]);
    precision(level, level) += tie;
    if (level == 0) continue;
    precision(parent_[level], parent_[level]) += tie;
    precision(level, parent_[level]) -= tie;
  }
  view(factor_) = precision.llt().matrixL();

  Matrix solution(count_, 1);
  std::copy_n(products_[count_], count_, solution[0]);
  solve_in_place(factor_, solution);
  double misfit = products_[count_][count_];
  neg_log_likelihood_ = half_log_determinant_;
  for (int level = 0; level < count_; ++level) {
    watts_[level] = solution[level][0];
    misfit -= products_[count_][level] * watts_[level];
    neg_log_likelihood_ += std::log(factor_[level][level] * sd_w_[level]);
  }
  neg_log_likelihood_ += misfit / 2;
}

// MacKay's update: each child counts by the share of its prior variance that the readings have removed. The first
// spread counts as one more child.
std::vector<double> LevelFit::learn_spread() {
  constexpr int kRounds = 4;
  const std::vector<double> first_sd_w = sd_w_;
  const auto is_free = [&](int level) { return first_sd_w[level] == first_sd_w[0]; };
  for (int round = 0; round < kRounds; ++round) {
    Matrix covariance(count_, count_);
    view(covariance).setIdentity();
    solve_in_place(factor_, covariance);
    std::vector<double> squares(count_);
    std::vector<double> told(count_);
    for (int level = 1; level < count_; ++level) {
      if (is_free(level)) continue;
      const int parent = parent_[level];
      const double variance = covariance[level][level] + covariance[parent][parent] - 2 * covariance[level][parent];
      squares[parent] += square(watts_[level] - watts_[parent]);
      told[parent] += std::max(1 - variance / square(sd_w_[level]), 0.0);
    }
    for (int level = 1; level < count_; ++level) {
      if (!is_free(level))
        sd_w_[level] = std::sqrt((squares[parent_[level]] + square(first_sd_w[level])) / (told[parent_[level]] + 1));
    }
    solve();
  }
  return sd_w_;
}

void LevelFit::keep_above(double floor_w) {
  constexpr int kRounds = 16;
  for (int round = 0; round < kRounds; ++round) {
    bool are_possible = true;
    for (int level = 1; level < count_; ++level) {
      if (watts_[level] >= floor_w) continue;
      sd_w_[level] /= 1.5;
      are_possible = false;
    }
    if (are_possible) return;
    solve();
  }
}

Matrix LevelFit::take_levels_from(Matrix& whitened) const {
  Matrix levels(count_, whitened.width());
  view(levels).noalias() = view(design_).leftCols(count_).transpose() * view(whitened);
  solve_in_place(factor_, levels);
  view(whitened).noalias() -= view(design_).leftCols(count_) * view(levels);
  return levels;
}

}  // namespace truewatt
