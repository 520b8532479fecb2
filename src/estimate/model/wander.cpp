#include "estimate/model/wander.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

struct TermPrior {
  double typical;
  double log_sd;
  double least;
  double most;
};

// Readings often cannot tell white wander from sensor noise. Wander gives the wider intervals, so the tighter prior
// is on the noise.
constexpr std::array<TermPrior, Wander::kTerms> kPriors{{
    {0.03, 2.0, 5e-4, 3},    // white, busy
    {0.01, 2.0, 5e-4, 3},    // white, at rest
    {0.03, 2.0, 5e-4, 3},    // swing, busy
    {0.01, 2.0, 5e-4, 3},    // swing, at rest
    {0.02, 2.0, 5e-4, 3},    // drift
    {2e-3, 1.2, 2e-5, 0.3},  // noise
    {5.0, 1.2, 0.5, 300},    // swing time
    {0.3, 1.0, 0.02, 3},     // drift at rest
}};

/// Over a gap in the readings, mean power is taken to be this uncertain, as a share of the device's power.
constexpr double kGapDoubt = 0.4;

/// exp(-x), cheaply where x is small, as it nearly always is.
double decay(double x) { return x < 0.2 ? (1 - x / 2 + x * x / 12) / (1 + x / 2 + x * x / 12) : std::exp(-x); }

}  // namespace

double Wander::operator[](Term term) const { return std::exp(log_of[term]); }

std::array<double, Wander::kTerms> Wander::typical() {
  std::array<double, kTerms> logs{};
  for (std::size_t term = 0; term < kTerms; ++term) logs[term] = std::log(kPriors[term].typical);
  return logs;
}

double Wander::clamped(std::size_t term, double log_value) {
  return std::clamp(log_value, std::log(kPriors[term].least), std::log(kPriors[term].most));
}

double Wander::surprise() const {
  static const auto kTypical = typical();
  double sum = 0;
  for (std::size_t term = 0; term < kTerms; ++term)
    sum += square((log_of[term] - kTypical[term]) / kPriors[term].log_sd);
  return sum / 2;
}

void work_out_variances(const Grid& grid, const Wander& wander, const Conditions& conditions, Variances& out) {
  const double scale = conditions.scale_w;
  const double spacing = conditions.spacing_s;
  const double seen_s = conditions.counter ? spacing : std::min(spacing, grid.window_s + 2 * grid.lag_s);
  const double white_busy = square(wander[Wander::kWhiteBusy] * scale) * seen_s;
  const double white_rest = square(wander[Wander::kWhiteRest] * scale) * seen_s;
  const double swing_busy = square(wander[Wander::kSwingBusy] * scale);
  const double swing_rest = square(wander[Wander::kSwingRest] * scale);
  const double drift = square(wander[Wander::kDrift] * scale);
  const double swing_rate = 1 / (wander[Wander::kSwingTime] * spacing);
  const double drift_rate = 1 / std::max(5.0, 50 * spacing);
  out.drift_at_rest = wander[Wander::kDriftAtRest];

  out.cells.resize(grid.cells.size());
  std::size_t reading = 0;
  double previous_length = kForever;
  for (std::size_t i = 0; i < grid.cells.size(); ++i) {
    const Cell& cell = grid.cells[i];
    const double unrest = conditions.unrest.empty() ? 1 : conditions.unrest[reading];
    const double apart = (previous_length + cell.time.length()) / 2;
    const double gap = square(kGapDoubt * scale) * cell.gap_s;
    Variances::OfCell& v = out.cells[i];
    v.swing_keep = cell.fresh ? 0 : decay(apart * swing_rate);
    v.swing = (swing_rest + cell.busy_share * (swing_busy - swing_rest)) * (1 - square(v.swing_keep)) * unrest;
    v.drift_keep = decay(apart * drift_rate);
    v.drift = drift * (1 - square(v.drift_keep)) * (i > 0 ? unrest : 1);
    v.drift_load = out.drift_at_rest + cell.busy_share * (1 - out.drift_at_rest);
    v.white_busy = white_busy * unrest * cell.unseen + gap;
    v.white_rest = white_rest * unrest * cell.unseen + gap;
    v.white = v.white_busy * cell.busy_exposure + v.white_rest * cell.rest_exposure;
    // Nothing is known of the sensor's state at the start, nor of a counter's after a break.
    const double unknown = 10 * scale * (conditions.counter ? std::max({spacing, cell.gap_s, 0.1}) : 1);
    v.slack = i == 0 || cell.after_break ? square(unknown) : 0;
    previous_length = cell.time.length();
    if (cell.reading >= 0) reading = std::min<std::size_t>(cell.reading + 1, conditions.timing_var.size() - 1);
  }

  const double noise = wander[Wander::kNoise] * scale * (conditions.counter ? std::min(spacing, 0.1) : 1);
  out.readings = conditions.timing_var;
  for (double& variance : out.readings) variance += square(noise) + conditions.rounding_var;
}

}  // namespace truewatt
