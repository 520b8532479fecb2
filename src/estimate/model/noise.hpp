#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "core/results/fit_summary.hpp"
#include "estimate/model/grid.hpp"

namespace truewatt {

/// How true power strays from its levels, and readings from true power: p(t) = b[label(t)] + u(t) + a(t) d(t) + w(t).
/// u and d are Ornstein-Uhlenbeck processes. u is fast, and restarts with each long segment; d is slow. w is white.
/// Sizes are logarithms of shares of the device's power, so that one prior serves every device.
struct NoiseParameters {
  enum Term : std::size_t {
    kWhiteBusy,
    kWhiteRest,
    kFastBusy,
    kFastRest,
    kSlow,
    kNoise,
    kFastTime,    ///< in units of the readings' spacing
    kSlowAtRest,  ///< as a share of d while busy
    kTerms
  };
  std::array<double, kTerms> log_of = typical();

  [[nodiscard]] double operator[](Term term) const;
  /// Minus the logarithm of the prior.
  [[nodiscard]] double neg_log_prior() const;
  [[nodiscard]] static std::array<double, kTerms> typical();
  [[nodiscard]] static double clamped(std::size_t term, double log_value);
};

/// A `NoiseParameters` worked out for each step of a grid, in watts.
struct Variances {
  struct OfCell {
    double fast_transition, fast_ou;  ///< u <- fast_transition * u + a shock of this variance
    double slow_transition, slow_ou;
    double slow_load;               ///< of the input
    double white_busy, white_rest;  ///< intensities, W^2 s
    double white;                   ///< of the input
    double diffuse_variance;        ///< of a jump in the lag or counter state
  };
  std::vector<OfCell> cells;
  std::vector<double> readings;
  double slow_at_rest = 0;
};

/// What a fit knows about its readings besides the process noise.
struct Conditions {
  double scale_w = 0;  ///< about the device's highest power
  double spacing_s = 0;
  bool counter = false;
  double rounding_var = 0;
  std::vector<double> timing_var;          ///< per reading, from not knowing just when it was taken
  std::vector<double> variance_inflation;  ///< per reading: how much more than usual power moved up to it; may be empty
};

void work_out_variances(const Grid& grid, const NoiseParameters& parameters, const Conditions& conditions,
                        Variances& out);

NoiseSummary summary_of(const NoiseParameters& parameters, const Conditions& conditions);

}  // namespace truewatt
