#include "estimate/model/noise.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

constexpr auto kPriors = kEstimator.priors.noise;
static_assert(kPriors.size() == NoiseParameters::kTerms);

double measurement_sd(const NoiseParameters& parameters, const Conditions& conditions) {
  return parameters[NoiseParameters::kNoise] * conditions.scale_w *
         (conditions.counter ? std::min(conditions.spacing_s, 0.1) : 1);
}

/// exp(-x), cheaply where x is small, as it nearly always is.
double decay(double x) { return x < 0.2 ? (1 - x / 2 + x * x / 12) / (1 + x / 2 + x * x / 12) : std::exp(-x); }

}  // namespace

double NoiseParameters::operator[](Term term) const { return std::exp(log_of[term]); }

std::array<double, NoiseParameters::kTerms> NoiseParameters::typical() {
  std::array<double, kTerms> logs{};
  for (std::size_t term = 0; term < kTerms; ++term) logs[term] = std::log(kPriors[term].median);
  return logs;
}

double NoiseParameters::clamped(std::size_t term, double log_value) {
  return std::clamp(log_value, std::log(kPriors[term].least), std::log(kPriors[term].most));
}

double NoiseParameters::neg_log_prior() const {
  static const auto kTypical = typical();
  double sum = 0;
  for (std::size_t term = 0; term < kTerms; ++term)
    sum += square((log_of[term] - kTypical[term]) / kPriors[term].log_sd);
  return sum / 2;
}

void work_out_variances(const Grid& grid, const NoiseParameters& parameters, const Conditions& conditions,
                        Variances& out) {
  const double scale = conditions.scale_w;
  const double spacing = conditions.spacing_s;
  const double seen_s = conditions.counter ? spacing : std::min(spacing, grid.window_s + 2 * grid.lag_s);
  const double white_busy = square(parameters[NoiseParameters::kWhiteBusy] * scale) * seen_s;
  const double white_rest = square(parameters[NoiseParameters::kWhiteRest] * scale) * seen_s;
  const double fast_busy = square(parameters[NoiseParameters::kFastBusy] * scale);
  const double fast_rest = square(parameters[NoiseParameters::kFastRest] * scale);
  const double slow_ou = square(parameters[NoiseParameters::kSlow] * scale);
  const double fast_rate = 1 / (parameters[NoiseParameters::kFastTime] * spacing);
  const double slow_rate = 1 / std::max(kEstimator.priors.slow_time_s, kEstimator.priors.slow_time_readings * spacing);
  out.slow_at_rest = parameters[NoiseParameters::kSlowAtRest];

  out.cells.resize(grid.cells.size());
  std::size_t reading = 0;
  double previous_length = kForever;
  for (std::size_t i = 0; i < grid.cells.size(); ++i) {
    const Cell& cell = grid.cells[i];
    const double variance_inflation =
        conditions.variance_inflation.empty() ? 1 : conditions.variance_inflation[reading];
    const double apart = (previous_length + cell.time.length()) / 2;
    const double gap = square(kEstimator.priors.gap_sd * scale) * cell.gap_s;
    Variances::OfCell& v = out.cells[i];
    v.fast_transition = cell.fresh ? 0 : decay(apart * fast_rate);
    v.fast_ou =
        (fast_rest + cell.busy_share * (fast_busy - fast_rest)) * (1 - square(v.fast_transition)) * variance_inflation;
    v.slow_transition = decay(apart * slow_rate);
    v.slow_ou = slow_ou * (1 - square(v.slow_transition)) * (i > 0 ? variance_inflation : 1);
    v.slow_load = out.slow_at_rest + cell.busy_share * (1 - out.slow_at_rest);
    v.white_busy = white_busy * variance_inflation * cell.unseen + gap;
    v.white_rest = white_rest * variance_inflation * cell.unseen + gap;
    v.white = v.white_busy * cell.busy_exposure + v.white_rest * cell.rest_exposure;
    // Nothing is known of the sensor's state at the start, nor of a counter's after a break.
    const double unknown = 10 * scale * (conditions.counter ? std::max({spacing, cell.gap_s, 0.1}) : 1);
    v.diffuse_variance = i == 0 || cell.after_break ? square(unknown) : 0;
    previous_length = cell.time.length();
    if (cell.reading >= 0) reading = std::min<std::size_t>(cell.reading + 1, conditions.timing_var.size() - 1);
  }

  const double noise = measurement_sd(parameters, conditions);
  out.readings = conditions.timing_var;
  for (double& variance : out.readings) variance += square(noise) + conditions.rounding_var;
}

NoiseSummary summary_of(const NoiseParameters& parameters, const Conditions& conditions) {
  const auto watts = [&](NoiseParameters::Term term) { return parameters[term] * conditions.scale_w; };
  return {watts(NoiseParameters::kWhiteBusy), watts(NoiseParameters::kFastBusy),
          parameters[NoiseParameters::kFastTime] * conditions.spacing_s, watts(NoiseParameters::kSlow),
          measurement_sd(parameters, conditions)};
}

}  // namespace truewatt
