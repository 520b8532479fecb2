#pragma once

#include <vector>

#include "estimate/inference/matrix.hpp"
#include "estimate/model/grid.hpp"
#include "estimate/model/noise.hpp"

namespace truewatt {

/// The process noise in each cell and column. u and d hold their shocks until `accumulate` turns them into values.
struct Disturbances {
  Matrix fast_ou;
  Matrix slow_ou;
  Matrix white;

  Disturbances(std::size_t cells, std::size_t width)
      : fast_ou(cells, width), slow_ou(cells, width), white(cells, width) {}
  void accumulate(const Variances& variances);
};

/// A Kalman filter and smoother for the process noise on a grid. It whitens by V, the covariance of
///   y[k] = (h * (u + a d + w))(t[k] - delay) + e[k]
/// Each call takes time linear in the cells.
class Smoother {
 public:
  /// Keeps references to both.
  Smoother(const Grid& grid, const Variances& variances);

  /// Half the log-determinant of the readings' covariance.
  [[nodiscard]] double half_log_determinant() const { return half_log_determinant_; }

  /// Turns readings into residuals that are independent and of unit variance, if noise is all there is to them.
  void whiten(Matrix& readings) const;
  /// The same for the readings that a watt of each level causes, with `data` as one more column.
  [[nodiscard]] Matrix whiten_levels(int levels, const std::vector<double>& data) const;
  /// Adds the likeliest shocks behind whitened readings.
  void smooth_disturbances(const Matrix& whitened, Disturbances& disturbances) const;
  /// Adds the readings that these levels and shocks cause.
  void add_readings(const Matrix& levels, const Disturbances* disturbances, Matrix& readings) const;

 private:
  // A `Size` or `Width` of 0 is one that is not known when compiling.
  template <std::size_t Size>
  TRUEWATT_HOT void find_gains();
  template <std::size_t Width, typename Feed>
  TRUEWATT_HOT void run_forward(Matrix& readings, bool filter, Feed feed) const;

  const Grid& grid_;
  const Variances& variances_;
  std::size_t states_;
  Matrix gains_;
  std::vector<double> inverse_sd_;
  double half_log_determinant_ = 0;
};

}  // namespace truewatt
