#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sensors/source.hpp"

namespace truewatt {

/// The update period that the channel's model expects, or a GPU's usual one if it has no model.
double expected_period_s(const Channel& channel);

/// Sets how often each of the source's channels is to be polled. `rate_hz` overrides the rate of the fast ones.
void plan_polls(Source& source, std::optional<double> rate_hz);

/// A counter loses nothing between polls, so only regions need it read often. Until there are some, it can ride along
/// with the GPUs' polls. 0 for a source that has no such counter.
double unhurried_poll_s(const Source& source, const std::vector<std::shared_ptr<Source>>& all);

/// Polls sources as their channels plan, numbering the channels on from one source to the next.
///
/// Waking up costs more than reading does, so all sources share one thread, but for the status and counters of
/// those that can be read apart. One that proves slow gets its own, and if
/// one hangs, the others move on to a new thread.
class Sampler {
 public:
  /// With `lock_on`, polls start out faster than planned, to find the sensors' ticks.
  Sampler(const Discovery& discovery, bool lock_on, std::optional<int> core = {});
  /// Leaves behind any thread that is stuck in a read.
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  /// An edge is the time just before or after the work. Sparse counters are then polled until they update, and no
  /// channel is polled slowly. A sampler starts in one.
  void begin_edge();
  void end_edge();
  /// Whether every sparse counter and every source with a timeout has had news since the edge began, or has been waited
  /// for long enough.
  [[nodiscard]] bool edge_is_settled(double waited_s) const;
  /// Whether any sampler has. The libraries that such a thread is in must not be shut down at exit.
  static bool has_left_threads_behind();

  /// Whether counters are read as `unhurried_poll_s` allows.
  void set_unhurried(bool unhurried);
  /// Changes the time between reads of sparse counters, from now on.
  void set_counter_interval(double seconds);

  /// The samples since the last call.
  std::vector<RawSample> take();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace truewatt
