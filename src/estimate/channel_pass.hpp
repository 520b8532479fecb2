#pragma once

#include <vector>

#include "core/results/fit_summary.hpp"
#include "estimate/model/estimate.hpp"
#include "estimate/model/sensor_model_estimate.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/request.hpp"

namespace truewatt {

/// What a channel's readings say under one model of its sensor.
struct PassResult {
  std::vector<Estimate> estimates;  ///< for the timeline's queries, and then the request's
  double peak_w = 0;
  double alias_period_s = 0;  ///< of a swing that may be aliasing; 0 if there is none
  FitSummary summary;         ///< but for the models
};

/// Goes through the channel a block at a time, in linear time and bounded memory: cleans its polls, recovers their
/// ticks, and infers the energies. `spacing_s` is the usual time between readings.
PassResult pass_in_blocks(const Series& series, const Timeline& timeline, const ChannelRequest& request,
                          const SensorModelEstimate& sensor, double spacing_s);

}  // namespace truewatt
