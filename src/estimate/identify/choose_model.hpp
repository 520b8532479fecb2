#pragma once

#include <optional>
#include <vector>

#include "core/data/series.hpp"
#include "core/results/fit_summary.hpp"
#include "core/sensor/sensor_model.hpp"
#include "estimate/identify/shape.hpp"
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/polls.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// A channel's most informative stretch, with its ticks recovered.
struct Probe {
  Readings readings;
  double period_s = 0;  ///< 0 if unknown
  bool period_contradicted = false;
  double poll_s = 0;
  bool filter_matters = true;  ///< false for the total of a long log, and for one device of very many
};
Probe probe_channel(const Series& series, const PollRules& rules, double expected_period_s, const Timeline& timeline,
                    double most_polls = kEstimator.costs.probed_polls);

/// The filters that sensors are known to have, for a sensor with this period (0 if unknown); the commonest first.
std::vector<SensorModel> plausible_filters(double period_s);

/// The readings around the most changes of label, few enough to fit many times under any of `candidates`.
Readings refinement_sample(const Readings& readings, const Timeline& timeline,
                           const std::vector<SensorModelEstimate>& candidates,
                           double most_readings = kEstimator.costs.sampled_readings);

/// Whether the levels leave much of the readings' movement unexplained under a fitted model.
bool fits_poorly(const SensorModelEstimate& sensor, const Readings& sample);

struct ModelChoice {
  std::vector<SensorModelEstimate> candidates;  ///< the likeliest first; the interval spans them all
  ModelBasis basis = ModelBasis::kPrior;
  std::vector<TriedModel> rejected;
  std::optional<SensorModel> overruled_by;  ///< a model that fits the marked work far better than the expected one
  std::size_t tied = 1;  ///< the first so many are as likely as each other, and the estimate is their mean

  [[nodiscard]] bool refined() const { return basis != ModelBasis::kPrior && basis != ModelBasis::kRanked; }
  [[nodiscard]] bool follows_queue() const { return basis == ModelBasis::kQueue; }
  /// The candidates, and then the rejected.
  [[nodiscard]] std::vector<TriedModel> tried() const;
};

/// What is believed before the readings are fitted.
SensorModelEstimate unrefined_estimate(const Probe& probe, const ModelPrior& prior);

/// Narrows what is believed about a sensor by what its readings show.
ModelChoice choose_model(const Probe& probe, const ModelPrior& prior, const Timeline& timeline, MarkTiming marks);

}  // namespace truewatt
