#pragma once

#include <vector>

#include "estimate/inference/lanes.hpp"
#include "estimate/model/grid.hpp"
#include "estimate/model/wander.hpp"

namespace truewatt {

/// The wander in each cell and lane. Swing and drift hold their shocks until `accumulate` turns them into values.
struct Shocks {
  Lanes swing;
  Lanes drift;
  Lanes white;

  Shocks(std::size_t cells, std::size_t width) : swing(cells, width), drift(cells, width), white(cells, width) {}
  void accumulate(const Variances& variances);
};

/// A Kalman filter and smoother for the wander on a grid. Each call takes time linear in the cells.
class Smoother {
 public:
  /// Keeps references to both.
  Smoother(const Grid& grid, const Variances& variances);

  /// Half the log-determinant of the readings' covariance.
  [[nodiscard]] double half_log_determinant() const { return half_log_determinant_; }

  /// Turns readings into residuals that are independent and of unit variance, if wander is all there is to them.
  void whiten(Lanes& readings) const;
  /// The same for the readings that a watt of each level causes, with `data` as one more lane.
  [[nodiscard]] Lanes whiten_levels(int levels, const std::vector<double>& data) const;
  /// Adds the likeliest shocks behind whitened readings.
  void add_likeliest_shocks(const Lanes& whitened, Shocks& shocks) const;
  /// Adds the readings that these levels and shocks cause.
  void add_readings(const Lanes& levels, const Shocks* shocks, Lanes& readings) const;

 private:
  template <typename Feed>
  TRUEWATT_HOT void run_forward(Lanes& readings, bool filter, Feed feed) const;

  const Grid& grid_;
  const Variances& variances_;
  std::size_t states_;
  Lanes gains_;
  std::vector<double> inverse_sd_;
  double half_log_determinant_ = 0;
};

}  // namespace truewatt
