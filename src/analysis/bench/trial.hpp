#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/options.hpp"
#include "core/results/bench_result.hpp"

namespace truewatt {

/// A trial's figures, with the analysis that they came from.
struct TrialStudy {
  Trial trial;
  Result result;
  bool part_time = false;  ///< a device's figure comes from a sensor that is blind part of the time
};

/// False for null.
bool is_part_time(const ChannelResult* channel);

/// With a `region`, its occurrences are the iterations. Otherwise the recording's regions are not used.
TrialStudy study_trial(const Measurement& recording, const event::Trial& event, const std::string& region,
                       const AnalysisOptions& options);

/// The energy of one second of rest, or nothing if a device was not at rest.
std::optional<Energy> study_idle(const Measurement& recording, Interval time, const AnalysisOptions& options);

/// Nothing if no device in the total has a temperature.
std::optional<bool> is_warm(const Measurement& recording, const std::vector<std::string>& devices, Interval warm_up);

}  // namespace truewatt
