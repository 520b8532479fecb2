// The Kalman smoother against the same model written as one Gaussian, in the symbols of docs/method.md.
#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>
#include <random>

#include "estimate/inference/level_fit.hpp"
#include "estimate/inference/posterior.hpp"

namespace truewatt {
namespace {

using Dense = Eigen::MatrixXd;

struct Sensor {
  SensorModel model;
  bool counter = false;

  /// The integral of h over `span`, for the reading at `time`.
  [[nodiscard]] double weight(double time, Interval span) const {
    const double seen = time - model.delay_s;
    const double end = std::min(span.end, seen);
    const double start = std::max(span.start, model.window_s > 0 ? seen - model.window_s : -kForever);
    if (end <= start) return 0;
    if (model.lag_s > 0) return std::exp((end - seen) / model.lag_s) - std::exp((start - seen) / model.lag_s);
    return (end - start) / (counter ? 1 : model.window_s);
  }
};

class SmootherTest : public testing::TestWithParam<Sensor> {
 protected:
  static constexpr int kReadings = 50;

  static Readings made_up_readings(bool counter) {
    Readings readings{.counter = counter, .spacing_s = 0.1};
    std::mt19937 random(1);
    for (int k = 0; k < kReadings; ++k) {
      const double watts = std::normal_distribution(k % 17 > 8 ? 250.0 : 80.0, 10.0)(random);
      readings.all.push_back({0.1 * k, counter && k > 0 ? readings.all.back().value + 0.1 * watts : watts});
    }
    return readings;
  }

  void SetUp() override {
    work_out_variances(problem.grid, problem.parameters, problem.conditions, variances);
    problem.levels.sd_w = LevelFit(Smoother(problem.grid, variances), problem.levels, problem.data).learn_spread();
    const auto cells = static_cast<Eigen::Index>(problem.grid.cells.size());
    const int levels = problem.levels.count();

    // Each process is a matrix of its independent shocks' effects on each cell.
    Dense u = Dense::Zero(cells, cells);
    Dense d = u;
    Dense w = u;
    Eigen::VectorXd a(cells);
    Dense h(kReadings, cells);
    for (Eigen::Index i = 0; i < cells; ++i) {
      const Variances::OfCell& v = variances.cells[i];
      if (i > 0) u.row(i) = v.fast_transition * u.row(i - 1);
      if (i > 0) d.row(i) = v.slow_transition * d.row(i - 1);
      u(i, i) = std::sqrt(v.fast_ou);
      d(i, i) = std::sqrt(v.slow_ou);
      w(i, i) = std::sqrt(v.white);
      a(i) = v.slow_load;
      for (int k = 0; k < kReadings; ++k) h(k, i) = weight(k, problem.grid.cells[i].time);
    }
    d = a.asDiagonal() * d;
    noise = u * u.transpose() + d * d.transpose() + w * w;

    Dense b = Dense::Zero(levels, levels);
    for (int level = 0; level < levels; ++level) {
      if (level > 0) b.row(level) = b.row(problem.levels.parent[level]);
      b(level, level) = problem.levels.sd_w[level];
    }
    prior = b * b.transpose();

    const double first_s = problem.grid.cells.front().time.start;
    Dense x = Dense::Zero(kReadings, levels);
    Eigen::VectorXd start(kReadings);  // what is left in each reading of the sensor's unknown first state
    for (int k = 0; k < kReadings; ++k) {
      start(k) = GetParam().counter ? 1 : weight(k, {-kForever, first_s});
      for (std::size_t s = 0; s < timeline.segments.size(); ++s) {
        x(k, problem.levels.of_label[timeline.segments[s].label].level) +=
            weight(k, {std::max(timeline.segments[s].start, first_s), timeline.segment_end(s)});
      }
    }
    with_levels = x * prior;
    with_noise = h * noise;
    Dense covariance = with_levels * x.transpose() + with_noise * h.transpose() +
                       variances.cells.front().diffuse_variance * start * start.transpose();
    covariance.diagonal() += Eigen::Map<Eigen::VectorXd>(variances.readings.data(), kReadings);
    factor.compute(covariance);
    y = Eigen::Map<Eigen::VectorXd>(problem.data.data(), kReadings);
  }

  [[nodiscard]] double weight(int k, Interval span) const {
    return GetParam().weight(problem.readings.all[k].time, span);
  }

  /// u + a d + w.
  [[nodiscard]] double noise_in(const Disturbances& found, std::size_t cell, std::size_t column) const {
    return found.fast_ou[cell][column] + variances.cells[cell].slow_load * found.slow_ou[cell][column] +
           found.white[cell][column];
  }

  [[nodiscard]] Posterior posterior() const {
    return find_posterior(before_learning, problem.parameters, {problem.model}, Effort::kFull);
  }

  [[nodiscard]] Eigen::VectorXd noise_variances() const {
    return (noise - with_noise.transpose() * factor.solve(with_noise)).diagonal();
  }

  Timeline timeline =
      build_timeline({{{0.83, 1.62}, 0}, {{2.51, 3.33}, 1}, {{2.74, 2.96}, 0}, {{4.21, 4.7}, 1}}, 2, {0, 4.9}, {});
  Problem problem{timeline, made_up_readings(GetParam().counter), GetParam().model};
  Problem before_learning = problem;
  Variances variances;
  Dense prior;        // of the levels
  Dense noise;        // the covariance of u + a d + w over the cells
  Dense with_levels;  // the readings' covariance with each
  Dense with_noise;
  Eigen::LLT<Dense> factor;
  Eigen::VectorXd y;
};

TEST_P(SmootherTest, GivesTheLikelihood) {
  const double expected = factor.matrixLLT().diagonal().array().log().sum() + y.dot(factor.solve(y)) / 2;
  EXPECT_NEAR(problem.fit().neg_log_likelihood, expected, 1e-6 * expected);
}

TEST_P(SmootherTest, GivesTheMean) {
  const Posterior found = posterior();
  const Eigen::VectorXd levels = with_levels.transpose() * factor.solve(y);
  const Eigen::VectorXd cells = with_noise.transpose() * factor.solve(y);
  for (int level = 0; level < levels.size(); ++level)
    EXPECT_NEAR(found.levels[level][kEstimateColumn], levels(level), 1e-4);
  for (int cell = 0; cell < cells.size(); ++cell)
    EXPECT_NEAR(noise_in(found.disturbances, cell, kEstimateColumn), cells(cell), 1e-4);
}

// The variance that the readings explain is the fit of their covariance with the quantity.
TEST_P(SmootherTest, GivesTheVariance) {
  const std::size_t cells = problem.grid.cells.size();
  Matrix readings(kReadings, cells);
  for (int k = 0; k < kReadings; ++k)
    Eigen::Map<Eigen::RowVectorXd>(readings[k], with_noise.cols()) = with_noise.row(k);
  const Smoother smoother(problem.grid, variances);
  Disturbances explained(cells, cells);
  smoother.whiten(readings);
  std::ignore = LevelFit(smoother, problem.levels, problem.data).take_levels_from(readings);
  smoother.smooth_disturbances(readings, explained);
  explained.accumulate(variances);
  const Eigen::VectorXd expected = noise_variances();
  for (int cell = 0; cell < expected.size(); ++cell)
    EXPECT_NEAR(noise(cell, cell) - noise_in(explained, cell, cell), expected(cell), 1e-5 * expected(cell));
}

TEST_P(SmootherTest, DrawsErrorsOfThatVariance) {
  const Posterior found = posterior();
  const Eigen::VectorXd expected = noise_variances();
  const auto draws = static_cast<double>(found.levels.width() - kFirstErrorColumn);
  Eigen::VectorXd ratios = Eigen::VectorXd::Zero(expected.size());
  for (int cell = 0; cell < expected.size(); ++cell) {
    for (std::size_t column = kFirstErrorColumn; column < found.levels.width(); ++column)
      ratios(cell) += std::pow(noise_in(found.disturbances, cell, column), 2) / draws / expected(cell);
  }
  const double sd = std::sqrt(2 / draws);  // of a variance from that many draws
  EXPECT_NEAR(ratios.mean(), 1, 2 * sd);
  EXPECT_LT((ratios.array() - 1).abs().maxCoeff(), 4 * sd);
}

INSTANTIATE_TEST_SUITE_P(Sensors, SmootherTest,
                         testing::Values(Sensor{{.period_s = 0.1, .window_s = 0.025, .delay_s = 0.01}},
                                         Sensor{{.period_s = 0.1, .window_s = 0.15}},
                                         Sensor{{.period_s = 0.1, .window_s = 0.97, .delay_s = 0.02}},
                                         Sensor{{.period_s = 0.1, .lag_s = 0.3, .delay_s = 0.01}},
                                         Sensor{{.period_s = 0.1, .delay_s = 0.01}, true}));

}  // namespace
}  // namespace truewatt
