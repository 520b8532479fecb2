#pragma once

#include <vector>

#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// What of the regions shows in the readings.
enum class Evidence { kNone, kEndsAlone, kEdges };

struct Refinement {
  std::vector<SensorModelEstimate> candidates;  ///< the likeliest first; hopeless ones are only roughly fitted
  double ruled_out = kForever;                  ///< is a candidate whose negative log posterior lies above this
  Evidence evidence = Evidence::kNone;

  /// Whether the regions explain the readings, so that the comparison means something.
  [[nodiscard]] bool informative() const { return evidence == Evidence::kEdges; }
};

/// Fits delay and width of each model to the readings, with its own values as the prior. `fit_width` false keeps
/// widths.
Refinement refine_models(const Timeline& timeline, const Readings& readings,
                         const std::vector<SensorModelEstimate>& priors, bool fit_width);

/// Whether it is far likelier than the model held so far, and leaves much less of the readings unexplained.
bool overrules(const SensorModelEstimate& other, const SensorModelEstimate& held, const Readings& readings);

/// The distinct models that the readings do not rule out.
std::vector<SensorModelEstimate> plausible_models(const Refinement& refinement);

/// How much later than the model says the readings follow the marks, to 25 ms and up to 2 s; 0 unless that is clear.
double find_gross_shift(const Timeline& timeline, const Readings& readings, const SensorModel& model);

/// Ranks models as they are, without fitting them.
Refinement rank_models(const Timeline& timeline, const Readings& readings,
                       const std::vector<SensorModelEstimate>& priors);

/// A model that fits worse than the best by more than this is ruled out.
inline double log_bayes_factor_threshold(const Readings& readings) {
  return kEstimator.thresholds.log_bayes_factor +
         kEstimator.thresholds.log_bayes_factor_per_reading * static_cast<double>(readings.all.size());
}

}  // namespace truewatt
