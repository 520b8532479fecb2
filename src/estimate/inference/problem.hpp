#pragma once

#include <vector>

#include "core/data/power_curve.hpp"
#include "estimate/model/grid.hpp"
#include "estimate/model/levels.hpp"
#include "estimate/model/noise.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// One stretch of one channel, ready to be fitted. All powers in it are calibrated and relative to `reference_w`.
struct Problem {
  /// With no `cover`, the grid spans just the readings.
  Problem(const Timeline& timeline, Readings readings, const SensorModel& model,
          Interval cover = {kForever, -kForever});

  /// Lays the grid out anew for a model that differs in timing only.
  void set_model(const SensorModel& timing);
  void set_levels(Levels new_levels);

  struct Fit {
    std::vector<double> watts;      ///< per level
    double neg_log_likelihood = 0;  ///< minus the logarithm of the likelihood
  };
  [[nodiscard]] Fit fit() const;

  /// The least that a level can be: half of what these show at rest before or after the work, or else 0 W.
  [[nodiscard]] double least_level(const std::vector<double>& watts) const;
  /// True power if the levels were all there is to it.
  [[nodiscard]] PowerCurve curve_of(const std::vector<double>& watts) const;
  [[nodiscard]] SensorView view_of(const PowerCurve& curve, const SensorModel& timing) const;
  /// What the readings would be for this curve, under a model that differs in timing only.
  [[nodiscard]] std::vector<double> readings_of(const PowerCurve& curve, const SensorModel& timing) const;
  /// Of the slopes on a reading's two sides. The steeper lets a lone peak pass for an error of timing, which suits
  /// intervals and the search for a model. A fit of energy must keep peaks, and takes what both sides share (minmod).
  enum class Slope { kSteeper, kShared };
  /// What each reading's uncertain time adds to its variance.
  [[nodiscard]] std::vector<double> timing_variances(Slope which) const;
  /// Sets those variances, and raises them where these levels make the readings change more steeply.
  void weigh_timing(const std::vector<double>& watts, Slope which);
  /// The readings less what these levels explain.
  [[nodiscard]] std::vector<double> residuals(const std::vector<double>& watts) const;
  /// A part of this problem, cheap to fit again and again, that keeps the pattern of these levels if there are many.
  [[nodiscard]] Problem sample(Interval range, const std::vector<double>& watts) const;

  const Timeline* timeline;
  Readings readings;
  SensorModel model;
  Interval cover;
  Levels levels;
  Grid grid;
  double reference_w = 0;
  std::vector<double> data;
  Conditions conditions;
  NoiseParameters parameters;
};

}  // namespace truewatt
