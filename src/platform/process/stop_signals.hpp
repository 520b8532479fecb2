#pragma once

#include <csignal>

#include "platform/clock.hpp"
#include "platform/descriptor.hpp"

namespace truewatt {

/// Thrown out of a wait when the user has asked to stop.
struct Stopped {
  int signal;
};

/// Holds back SIGINT, SIGTERM and SIGHUP for good, so that a long job can wind up. Create it before any thread.
class StopSignals {
 public:
  explicit StopSignals(Clock& clock = Clock::system());

  /// The signal that has come, or 0. Any thread may ask.
  [[nodiscard]] int pending() const;
  /// These throw Stopped.
  void check() const;
  void sleep(double seconds) const;
  /// Returns when `descriptor` can be read, a child has ended or the time is up.
  void wait(int descriptor, double most_s) const;
  /// Forgets the signals so far, so that only a further one stops the winding up.
  void clear() const;
  [[nodiscard]] const sigset_t& original_mask() const { return original_mask_; }

 private:
  Clock& clock_;
  sigset_t stops_{};
  sigset_t original_mask_{};
  Descriptor stop_events_;
  Descriptor child_events_;
};

}  // namespace truewatt
