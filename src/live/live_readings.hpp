#pragma once

#include <deque>
#include <vector>

#include "core/data/live_state.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// Keeps each device's running energy and present state, in constant memory.
///
/// A sensor's lag and window move energy in time but lose none, so a running total needs no fit. It follows the
/// counter, and the power readings wherever that is silent, restarts or stands still.
class LiveReadings {
 public:
  explicit LiveReadings(const Discovery& discovery);
  /// Takes what `Sampler::take` gives.
  void add(const std::vector<RawSample>& samples);

  std::vector<LiveDevice> devices;

 private:
  struct Feed {
    Channel channel;
    std::size_t device = 0;
    SensorModel model;
    std::optional<Sample> last;  ///< of a counter, its last change
  };
  struct Sum {
    ValidRange range;
    double timeout_s = 0;
    int summed = -1;  ///< the power channel that sees most
    int shown = -1;   ///< and the quickest
    double counted_j = 0;
    double bridged_j = 0;       ///< from power, since the counter last moved
    std::deque<Sample> recent;  ///< of `counted_j`
  };
  void add_power(int number, Sample sample);
  void add_count(Feed& feed, Sample sample);
  void update_watts(std::size_t device, double now);

  const Clock& clock_;
  std::vector<Feed> feeds_;
  std::vector<Sum> sums_;
};

}  // namespace truewatt
