#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/sensor/sensor_model.hpp"
#include "estimate/model/levels.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// A short stretch over which the slow parts of the process noise count as constant. Cells end wherever a reading's
/// window starts or ends. Region edges fall anywhere inside them and are integrated exactly.
///
/// A cell hands the sensor one number, its input: the mean of true power, weighted as the sensor weights it.
struct Cell {
  Interval time;
  std::size_t first_segment = 0;
  std::size_t first_share = 0;  ///< its entries in `Grid::shares`
  std::size_t last_share = 0;

  double lag_s = 0;       ///< for the way that the readings move here
  double transition = 1;  ///< lag or counter state <- transition * state + to_state * input
  double to_state = 0;
  double state_to_sum = 0;  ///< window sum += state_to_sum * state + to_sum * input
  double to_sum = 0;
  int opens = -1;    ///< the window slot that starts summing at the cell's start
  int reading = -1;  ///< the reading taken at its end
  bool after_break = false;

  double busy_share = 0;     ///< of the input
  double busy_exposure = 0;  ///< variance of the input per unit of white noise in busy time
  double rest_exposure = 0;
  bool fresh = false;  ///< a long segment starts or has just ended
  double unseen = 1;   ///< how much more than the readings suggest power may vary where the sensor is not looking
  double gap_s = 0;    ///< the length of the gap in the readings that it lies in
};

/// Readings, sensor model and regions, laid out as the steps of a state-space model.
struct Grid {
  struct Share {
    int level;
    double weight;
  };
  std::vector<Cell> cells;
  std::vector<Share> shares;  ///< how much of each level goes into a cell's input
  std::vector<int> slot_of_reading;
  int slots = 0;  ///< the most windows open at once; 0 for a plain lag or a counter
  double window_s = 0;
  double lag_s = 0;
  double longest_cell_s = 0;

  [[nodiscard]] std::span<const Share> shares_of(const Cell& cell) const {
    return {shares.data() + cell.first_share, cell.last_share - cell.first_share};
  }
};

/// The weight that a cell's input gives to its parts, which must be asked for in order and without holes.
class CellWeights {
 public:
  CellWeights(const Grid& grid, const Cell& cell);
  struct Part {
    double weight;
    double exposure;
  };
  Part until(double end);

 private:
  Interval time_;
  double lag_s_;
  double at_;
  double decay_ = 0;  // exp((at - end) / lag) - 1
  double whole_ = 1;
};

/// The fit's cost grows with the square of the windows open at once, so readings closer than this are left out.
inline double closest_readings_s(const SensorModel& model) { return model.window_s / kEstimator.costs.open_windows; }

/// What the sensor would settle at on each level: `base_w` and that level's watts.
struct ShownLevels {
  double base_w = 0;
  std::span<const double> watts;
};

/// Cells that cover both the readings and `cover`.
Grid build_grid(const Readings& readings, const SensorModel& model, const Timeline& timeline, const Levels& levels,
                Interval cover, ShownLevels shown = {});

}  // namespace truewatt
