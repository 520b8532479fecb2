#pragma once

#include <vector>

#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

struct Refinement {
  std::vector<SensorModelEstimate> candidates;  ///< the likeliest first; hopeless ones are only roughly fitted
  bool informative = false;  ///< the regions explain the readings, so that the comparison means something
};

/// Fits delay and width of each model to the readings, with its own values as the prior. `fit_width` false keeps
/// widths.
Refinement refine_models(const Timeline& timeline, const Readings& readings,
                         const std::vector<SensorModelEstimate>& priors, bool fit_width);

/// The distinct models that the readings do not rule out.
std::vector<SensorModelEstimate> plausible_models(const Refinement& refinement, const Readings& sample);

/// How much later than the model says the readings follow the marks, to 25 ms and up to 2 s; 0 unless that is clear.
double find_gross_shift(const Timeline& timeline, const Readings& readings, const SensorModel& model);

/// The uncertainty of the model's width, less what the readings rule out however the load may have moved.
double narrowed_width_sd(const Timeline& timeline, const Readings& readings, const SensorModelEstimate& sensor);

/// Ranks models as they are, without fitting them.
Refinement rank_models(const Timeline& timeline, const Readings& readings,
                       const std::vector<SensorModelEstimate>& priors);

/// A model that fits worse than the best by more than this is ruled out.
inline double log_bayes_factor_threshold(const Readings& readings) {
  return kEstimator.thresholds.log_bayes_factor +
         kEstimator.thresholds.log_bayes_factor_per_reading * static_cast<double>(readings.all.size());
}

}  // namespace truewatt
