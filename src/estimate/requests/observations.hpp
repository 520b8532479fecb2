#pragma once

#include <optional>
#include <vector>

#include "core/data/series.hpp"
#include "estimate/requests/traffic.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// One channel, and the models that its sensor may follow, the likeliest first.
struct Witness {
  const Series* series = nullptr;
  PollRules rules;
  std::vector<SensorModel> models;
  std::optional<double> resting_w;  ///< as seen at another time
};

/// The mean of some readings, and what the sensor would have shown of each of the traffic's terms.
struct Observation {
  double time = 0;
  double seconds = 0;  ///< that it stands for
  double watts = 0;
  std::vector<double> terms;
};

struct Observations {
  std::vector<Observation> busy;
  std::vector<Observation> at_rest;  ///< of readings that saw no request
  double width_s = 0;                ///< of the sensor's filter
  Interval span;
};

/// Chooses the model under which the traffic explains a sample of the readings best, and fits its delay and width.
/// Those take up a small error of the requests' clock, and of where their prefills were placed.
Observations observe(const Traffic& traffic, const Witness& witness);

}  // namespace truewatt
