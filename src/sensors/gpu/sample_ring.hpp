#pragma once

#include <cstdint>
#include <vector>

#include "core/data/series.hpp"
#include "sensors/gpu/nvml_api.hpp"

namespace truewatt {

/// The driver's own last 120 readings of power, about 20 ms apart, each with its time.
class SampleRing {
 public:
  /// Keeps a reference to `api`.
  SampleRing(const nvml::Api& api, nvml::Handle gpu, unsigned type) : api_(&api), gpu_(gpu), type_(type) {}

  [[nodiscard]] bool exists() const;
  /// Appends the readings since the last call that did so. Calls in quick succession do nothing.
  void drain(int channel, std::vector<RawSample>& samples);

 private:
  const nvml::Api* api_;
  nvml::Handle gpu_;
  unsigned type_;
  unsigned long long seen_us_ = 0;
  std::int64_t drained_ns_ = 0;
  std::int64_t wall_ahead_ns_ = 0;  // of the steady clock, at that time
};

}  // namespace truewatt
