#pragma once

#include <deque>
#include <vector>

#include "core/data/live_state.hpp"
#include "core/results/error_budget.hpp"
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

  /// A device's energy up to this moment, with what its sensor has yet to show.
  struct UpToNow {
    double joules = 0;
    Reach unshown;               ///< how far that last part may be off
    double unseen_variance = 0;  ///< grows with the time in which a part-time sensor does not look
  };
  [[nodiscard]] UpToNow up_to_now(std::size_t device) const;

  /// Of a device's quickest power reading. The period is 0 if that is not known.
  struct Rhythm {
    double changed_at = 0;  ///< on the clock, at the first poll that saw its last change
    double period_s = 0;
  };
  [[nodiscard]] Rhythm rhythm_of(std::size_t device) const;

  std::vector<LiveDevice> devices;

 private:
  struct Feed {
    Channel channel;
    std::size_t device = 0;
    SensorModel model;
    std::optional<Sample> last;  ///< of a counter, its last change
    double changed_at = 0;
  };
  struct Sum {
    ValidRange range;
    double timeout_s = 0;
    int summed = -1;  ///< the power channel that sees most
    int shown = -1;   ///< and the quickest
    double counted_j = 0;
    double bridged_j = 0;  ///< from power, since the counter last moved
    double quick_j = 0;    ///< the same, from the quickest channel
    Interval seen_w{kForever, 0};
    double unseen_variance = 0;
    double counted_until = -kForever;
    double update_s = 0;        ///< between the counter's last two changes
    std::deque<Sample> recent;  ///< of `counted_j`
  };
  void add_power(int number, Sample sample);
  void add_count(Feed& feed, Sample sample);
  static double joules_of(const Sum& sum, double now);
  void update_watts(std::size_t device, double now);

  const Clock& clock_;
  std::vector<Feed> feeds_;
  std::vector<Sum> sums_;
};

}  // namespace truewatt
