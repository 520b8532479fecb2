#pragma once

#include <optional>
#include <vector>

#include "core/data/series.hpp"
#include "core/sensor/sensor_model.hpp"
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/sampling/polls.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Fewer changes of label than this cannot tell the sensor's response from the load's own ramp.
constexpr std::size_t kFewestEdgesToRefine = 8;

/// A channel's liveliest stretch, with its ticks recovered.
struct Probe {
  Readings readings;
  double period_s = 0;  ///< 0 if unknown
  bool period_contradicted = false;
  double poll_s = 0;
};
constexpr double kProbedPolls = 60000;
Probe probe_channel(const Series& series, const PollRules& rules, double expected_period_s, const Timeline& timeline,
                    double most_polls = kProbedPolls);

/// The filters that sensors are known to have, for a sensor with this period (0 if unknown); the commonest first.
std::vector<SensorModel> plausible_filters(double period_s);

/// The readings around the most changes of label, few enough to fit many times under any of `candidates`.
Readings refinement_sample(const Readings& readings, const Timeline& timeline,
                           const std::vector<SensorModelEstimate>& candidates, double most_readings = 500);

/// Whether the readings move faster than this filter would let them.
bool moves_too_fast_for(const Readings& readings, const SensorModel& model);

/// Whether the levels leave much of the readings' movement unexplained under a fitted belief.
bool fits_poorly(const SensorModelEstimate& sensor, const Readings& sample);

struct ModelChoice {
  std::vector<SensorModelEstimate> candidates;  ///< the first gives the estimate; the interval spans them all
  bool refined = false;
  std::optional<SensorModel> overruled_by;  ///< a model that fits the marked work far better than the expected one
  bool follows_queue = false;               ///< the delay holds the time from a mark to its work
};

/// Narrows what is believed about a sensor by what its readings show.
/// With `queued`, work may run some time after its marks.
ModelChoice choose_model(const Probe& probe, const ModelPrior& prior, const Timeline& timeline, bool queued);

}  // namespace truewatt
