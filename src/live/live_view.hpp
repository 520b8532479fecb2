#pragma once

#include "live/live_readings.hpp"
#include "live/setup.hpp"
#include "record/sampler.hpp"

namespace truewatt {

/// Samples sensors without a recording, for whatever shows or steers by their present state.
class LiveView {
 public:
  LiveView(Discovery found, const LiveOptions& options);
  /// Takes in the samples so far, and returns them.
  std::vector<RawSample> update();

  [[nodiscard]] const Discovery& discovery() const { return discovery_; }
  [[nodiscard]] const std::vector<LiveDevice>& devices() const { return readings_.devices; }

 private:
  Discovery discovery_;
  LiveReadings readings_;
  Sampler sampler_;
};

}  // namespace truewatt
