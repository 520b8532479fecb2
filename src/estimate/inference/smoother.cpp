#include "estimate/inference/smoother.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace truewatt {
namespace {

// The state vector. A window's reading is its slot plus kSum: kSum holds what came in since any window last opened,
// and the slots what came before that. So a cell touches one sum, however many windows are open.
constexpr std::size_t kFast = 0;
constexpr std::size_t kSlow = 1;
constexpr std::size_t kState = 2;  // of the lag or the counter
constexpr std::size_t kSum = 3;
constexpr std::size_t kFirstSlot = 4;

/// The state's covariance, changed one linear step at a time. With a `Size` other than 0, its loops are unrolled.
/// Slots beyond those in use do no harm, as none of them is ever read. A slot's row holds only its covariances with
/// other slots, so that a cell leaves those rows alone.
template <std::size_t Size>
class Covariance {
 public:
  explicit Covariance(std::size_t size) {
    if constexpr (Size == 0) {
      values_.resize(size * size);
      scratch_.resize(size);
    }
  }

  void advance(const Cell& cell, const Variances::OfCell& v, bool has_state) {
    scale(kFast, v.fast_transition);
    row(kFast)[kFast] += v.fast_ou;
    scale(kSlow, v.slow_transition);
    row(kSlow)[kSlow] += v.slow_ou;
    const bool has_sum = size() > kSum;
    if (has_state) {
      row(kState)[kState] += v.diffuse_variance;
      if (has_sum) add(kSum, row(kState), cell.state_to_sum, row(kState)[kState]);
      scale(kState, cell.transition);
    }
    // The covariance of the cell's input with each state, and its own variance.
    for (std::size_t i = 0; i < size(); ++i) scratch_[i] = row(kFast)[i] + v.slow_load * row(kSlow)[i];
    const double input = scratch_[kFast] + v.slow_load * scratch_[kSlow] + v.white;
    if (has_state) {
      add(kState, scratch_.data(), cell.to_state, input);
      scratch_[kState] += cell.to_state * input;
    }
    if (has_sum) add(kSum, scratch_.data(), cell.to_sum, input);
  }

  void open(std::size_t slot) {
    if constexpr (Size == kSum) return;
    std::copy_n(row(kSum), size(), scratch_.begin());
    for (std::size_t i = kFirstSlot; i < size(); ++i) {
      const double with_sum = scratch_[i] + scratch_[kSum];
      for (std::size_t j = kFirstSlot; j < size(); ++j) row(i)[j] += with_sum + scratch_[j];
    }
    for (std::size_t i = 0; i < kSum; ++i) {
      for (std::size_t j = kFirstSlot; j < size(); ++j) row(i)[j] += scratch_[i];
    }
    scale(kSum, 0);
    std::fill_n(row(slot), size(), 0.0);
    for (std::size_t i = 0; i < size(); ++i) row(i)[slot] = 0;
  }

  /// Takes in a reading of one state or of two added up. Returns 1 over its standard deviation, and fills in the gain.
  double observe(std::size_t first, std::size_t second, double noise, std::span<double> gain) {
    const double of_second = first != second ? 1 : 0;
    for (std::size_t i = 0; i < unslotted(); ++i) scratch_[i] = row(first)[i] + of_second * row(i)[second];
    for (std::size_t i = kFirstSlot; i < size(); ++i) scratch_[i] = row(first)[i] + row(second)[i];
    const double inverse_sd = 1 / std::sqrt(std::max(scratch_[first] + of_second * scratch_[second], 0.0) + noise);
    for (double& covariance : scratch_) covariance *= inverse_sd;
    for (std::size_t i = 0; i < gain.size(); ++i) gain[i] = scratch_[i] * inverse_sd;
    for (std::size_t i = 0; i < unslotted(); ++i) add_scaled(row(i), scratch_.data(), -scratch_[i], size());
    for (std::size_t i = kFirstSlot; i < size(); ++i)
      add_scaled(row(i) + kFirstSlot, scratch_.data() + kFirstSlot, -scratch_[i], size() - kFirstSlot);
    return inverse_sd;
  }

 private:
  [[nodiscard]] std::size_t size() const { return scratch_.size(); }
  [[nodiscard]] std::size_t unslotted() const { return Size == kSum ? kSum : kFirstSlot; }
  double* row(std::size_t state) { return values_.data() + state * size(); }

  void scale(std::size_t state, double factor) {
    for (std::size_t i = 0; i < size(); ++i) row(state)[i] *= factor;
    row(state)[state] *= factor;
    mirror(state);
  }

  void mirror(std::size_t state) {
    for (std::size_t i = 0; i < unslotted(); ++i) row(i)[state] = row(state)[i];
  }

  /// state += factor * x, where x has these covariances with the states and this variance.
  void add(std::size_t state, const double* with, double factor, double variance) {
    const double own = row(state)[state] + factor * (2 * with[state] + factor * variance);
    add_scaled(row(state), with, factor, size());
    row(state)[state] = own;
    mirror(state);
  }

  template <std::size_t Count>
  using Numbers = std::conditional_t<Count == 0, std::vector<double>, std::array<double, Count>>;
  Numbers<Size * Size> values_{};
  Numbers<Size> scratch_{};
};

bool has_state(const Grid& grid) { return grid.slots == 0 || grid.lag_s > 0; }

/// The two states whose sum a reading is; the same one twice if it is one alone.
std::pair<std::size_t, std::size_t> observed_states(const Grid& grid, int reading) {
  if (grid.slots == 0) return {kState, kState};
  return {kSum, kFirstSlot + static_cast<std::size_t>(grid.slot_of_reading[reading])};
}

}  // namespace

void Disturbances::accumulate(const Variances& variances) {
  for (std::size_t i = 1; i < fast_ou.rows(); ++i) {
    add_scaled(fast_ou[i], fast_ou[i - 1], variances.cells[i].fast_transition, fast_ou.width());
    add_scaled(slow_ou[i], slow_ou[i - 1], variances.cells[i].slow_transition, slow_ou.width());
  }
}

template <std::size_t Size>
TRUEWATT_HOT void Smoother::find_gains() {
  Covariance<Size> covariance(states_);
  for (std::size_t i = 0; i < grid_.cells.size(); ++i) {
    const Cell& cell = grid_.cells[i];
    if (cell.opens >= 0) covariance.open(kFirstSlot + cell.opens);
    covariance.advance(cell, variances_.cells[i], has_state(grid_));
    if (cell.reading < 0) continue;
    const auto [first, second] = observed_states(grid_, cell.reading);
    inverse_sd_[cell.reading] =
        covariance.observe(first, second, variances_.readings[cell.reading], {gains_[cell.reading], states_});
    half_log_determinant_ -= std::log(inverse_sd_[cell.reading]);
  }
}

Smoother::Smoother(const Grid& grid, const Variances& variances)
    : grid_(grid),
      variances_(variances),
      states_(grid.slots > 0 ? kFirstSlot + grid.slots : kSum),
      gains_(variances.readings.size(), states_),
      inverse_sd_(variances.readings.size()) {
  if (states_ == kSum) {  // a lag or a counter
    find_gains<kSum>();
  } else if (states_ <= kFirstSlot + 2) {  // a window about as long as the period, or shorter
    find_gains<kFirstSlot + 2>();
  } else if (states_ <= kFirstSlot + 12) {  // a mean over a second, ten times a second
    find_gains<kFirstSlot + 12>();
  } else {
    find_gains<0>();
  }
}

// With `filter`, the state is what `feed` puts in less the filter's estimate of it, so that one pass both makes
// readings and whitens them. `feed` adds to u, d and the cell's input.
template <std::size_t Width, typename Feed>
TRUEWATT_HOT void Smoother::run_forward(Matrix& readings, bool filter, Feed feed) const {
  const std::size_t width = Width > 0 ? Width : readings.width();
  std::vector<double> values(states_ * width);
  const auto state = [&](std::size_t row) { return values.data() + row * width; };
  std::vector<double> input(width);
  double* __restrict const fast_ou = state(kFast);
  double* __restrict const slow_ou = state(kSlow);
  for (std::size_t i = 0; i < grid_.cells.size(); ++i) {
    const Cell& cell = grid_.cells[i];
    const Variances::OfCell v = variances_.cells[i];
    if (cell.opens >= 0) {
      for (std::size_t slot = kFirstSlot; slot < states_; ++slot) add_scaled(state(slot), state(kSum), 1, width);
      std::fill_n(state(kSum), width, 0.0);
      std::fill_n(state(kFirstSlot + cell.opens), width, 0.0);
    }
    for (std::size_t column = 0; column < width; ++column) {
      fast_ou[column] *= v.fast_transition;
      slow_ou[column] *= v.slow_transition;
      input[column] = fast_ou[column] + v.slow_load * slow_ou[column];
    }
    feed(i, fast_ou, slow_ou, input.data());
    if (grid_.slots > 0) add_scaled(state(kSum), input.data(), cell.to_sum, width);
    if (has_state(grid_)) {
      double* const held = state(kState);
      if (grid_.slots > 0) add_scaled(state(kSum), held, cell.state_to_sum, width);
      const double transition = cell.transition;
      const double to_state = cell.to_state;
      for (std::size_t column = 0; column < width; ++column)
        held[column] = transition * held[column] + to_state * input[column];
    }
    if (cell.reading < 0) continue;

    double* const reading = readings[cell.reading];
    const auto [first, second] = observed_states(grid_, cell.reading);
    add_scaled(reading, state(first), 1, width);
    if (second != first) add_scaled(reading, state(second), 1, width);
    if (!filter) continue;
    for (std::size_t s = 0; s < states_; ++s) add_scaled(state(s), reading, -gains_[cell.reading][s], width);
    const double inverse_sd = inverse_sd_[cell.reading];
    // Traces of a level seen long ago decay into subnormal numbers, which are very slow to work with.
    constexpr double kNegligible = 1e-30;
    for (std::size_t column = 0; column < width; ++column) reading[column] = reading[column] * inverse_sd + kNegligible;
    for (std::size_t column = 0; column < width; ++column) {
      fast_ou[column] += kNegligible;
      slow_ou[column] += kNegligible;
    }
  }
}

void Smoother::whiten(Matrix& readings) const {
  run_forward<0>(readings, true, [](std::size_t, double*, double*, double*) {});
}

Matrix Smoother::whiten_levels(int levels, const std::vector<double>& data) const {
  Matrix readings(data.size(), levels + 1);
  for (std::size_t k = 0; k < data.size(); ++k) readings[k][levels] = data[k];
  const auto feed = [&](std::size_t cell, double*, double*, double* input) {
    for (const Grid::Share& share : grid_.shares_of(grid_.cells[cell])) input[share.level] += share.weight;
  };
  // Searches come here a hundred times, mostly with so few levels that setting up each loop would take most of the
  // time.
  switch (readings.width()) {
    case 2:
      run_forward<2>(readings, true, feed);
      break;
    case 3:
      run_forward<3>(readings, true, feed);
      break;
    case 4:
      run_forward<4>(readings, true, feed);
      break;
    case 5:
      run_forward<5>(readings, true, feed);
      break;
    default:
      run_forward<0>(readings, true, feed);
  }
  return readings;
}

void Smoother::add_readings(const Matrix& levels, const Disturbances* disturbances, Matrix& readings) const {
  const std::size_t width = readings.width();
  run_forward<0>(readings, false, [&](std::size_t cell, double* fast_ou, double* slow_ou, double* input) {
    for (const Grid::Share& share : grid_.shares_of(grid_.cells[cell])) {
      add_scaled(input, levels[share.level], share.weight, width);
    }
    if (disturbances == nullptr) return;
    add_scaled(fast_ou, disturbances->fast_ou[cell], 1, width);
    add_scaled(slow_ou, disturbances->slow_ou[cell], 1, width);
    add_scaled(input, disturbances->fast_ou[cell], 1, width);
    add_scaled(input, disturbances->slow_ou[cell], variances_.cells[cell].slow_load, width);
    add_scaled(input, disturbances->white[cell], 1, width);
  });
}

// The forward pass transposed and run backwards: `adjoint` is how the fit would improve per unit of each state.
void Smoother::smooth_disturbances(const Matrix& whitened, Disturbances& disturbances) const {
  const std::size_t width = whitened.width();
  Matrix adjoint(states_, width);
  std::vector<double> row(width);
  const auto scale_row = [&](double* values, double factor) {
    for (std::size_t column = 0; column < width; ++column) values[column] *= factor;
  };
  for (std::size_t i = grid_.cells.size(); i-- > 0;) {
    const Cell& cell = grid_.cells[i];
    const Variances::OfCell& v = variances_.cells[i];
    if (cell.reading >= 0) {
      std::ranges::fill(row, 0.0);
      add_scaled(row.data(), whitened[cell.reading], inverse_sd_[cell.reading], width);
      for (std::size_t s = 0; s < states_; ++s) add_scaled(row.data(), adjoint[s], -gains_[cell.reading][s], width);
      const auto [first, second] = observed_states(grid_, cell.reading);
      add_scaled(adjoint[first], row.data(), 1, width);
      if (second != first) add_scaled(adjoint[second], row.data(), 1, width);
    }
    std::ranges::fill(row, 0.0);
    if (grid_.slots > 0) add_scaled(row.data(), adjoint[kSum], cell.to_sum, width);
    if (has_state(grid_)) {
      add_scaled(row.data(), adjoint[kState], cell.to_state, width);
      scale_row(adjoint[kState], cell.transition);
      if (grid_.slots > 0) add_scaled(adjoint[kState], adjoint[kSum], cell.state_to_sum, width);
    }
    add_scaled(adjoint[kFast], row.data(), 1, width);
    add_scaled(adjoint[kSlow], row.data(), v.slow_load, width);
    add_scaled(disturbances.white[i], row.data(), v.white, width);
    add_scaled(disturbances.fast_ou[i], adjoint[kFast], v.fast_ou, width);
    add_scaled(disturbances.slow_ou[i], adjoint[kSlow], v.slow_ou, width);
    scale_row(adjoint[kFast], v.fast_transition);
    scale_row(adjoint[kSlow], v.slow_transition);
    if (cell.opens >= 0) {
      std::fill_n(adjoint[kFirstSlot + cell.opens], width, 0.0);
      std::fill_n(adjoint[kSum], width, 0.0);
      for (std::size_t s = kFirstSlot; s < states_; ++s) add_scaled(adjoint[kSum], adjoint[s], 1, width);
    }
  }
}

}  // namespace truewatt
