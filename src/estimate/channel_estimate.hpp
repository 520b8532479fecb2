#pragma once

#include <vector>

#include "core/data/power_curve.hpp"
#include "core/data/series.hpp"
#include "core/results/energy.hpp"
#include "core/sensor/sensor_model.hpp"
#include "estimate/identify/choose_model.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

struct ChannelRequest {
  PollRules rules;
  ModelPrior prior;
  std::vector<Interval> windows;  ///< stretches whose energy is wanted besides the timeline's queries
  Interval peak_range;
  Interval seen = kAllTime;            ///< nothing is counted outside it
  bool queued = false;                 ///< work may run some time after its marks
  PowerCurve missed;                   ///< power that the sensor may have failed to count
  const Series* as_written = nullptr;  ///< power for the plain sum, if that is not of the series itself
  bool is_plain_log = false;           ///< it has no gaps, and nothing is asked that needs detail within it
  bool thrifty = false;  ///< one device of very many: the prior is not refined, and quick readings are fitted in groups
};

struct ChannelEstimate {
  std::vector<Energy> of_query;  ///< for the timeline's queries
  std::vector<Energy> of_window;
  double peak_w = 0;
  ModelChoice model;
  bool period_contradicted = false;
  bool queued = false;        ///< as in the request
  double spacing_s = 0;       ///< the usual time between readings
  double alias_period_s = 0;  ///< of a swing that may be aliasing; 0 if there is none
};

/// Works back from a channel's polls to true energy, a block at a time: in linear time and bounded memory.
/// The series must hold two polls that can be believed, and a counter must rise between them.
ChannelEstimate estimate_channel(const Series& series, const Timeline& timeline, const ChannelRequest& request);

}  // namespace truewatt
