#pragma once

#include <cmath>
#include <cstdint>
#include <functional>

namespace truewatt {

/// Nanoseconds on a clock that never steps, and that runs on through suspend so that suspend shows as a gap.
std::int64_t now_ns();
/// Since 1970, on the clock that can be set.
std::int64_t wall_now_ns();
inline double seconds_since(std::int64_t then_ns) { return static_cast<double>(now_ns() - then_ns) * 1e-9; }

/// The same clock, for code that a test runs on a fake one.
class Clock {
 public:
  static Clock& system();
  virtual ~Clock() = default;

  [[nodiscard]] virtual std::int64_t now_ns() const { return truewatt::now_ns(); }
  virtual void sleep_until(std::int64_t time_ns);
  /// `tick` does what is due and returns when more will be. A fake clock calls it as time passes. The system's returns
  /// false, and leaves that to a thread of the caller's.
  virtual bool drive(const std::function<std::int64_t()>& /*tick*/) { return false; }

  [[nodiscard]] double seconds_since(std::int64_t then_ns) const {
    return static_cast<double>(now_ns() - then_ns) * 1e-9;
  }
  void sleep(double seconds) { sleep_until(now_ns() + std::llround(seconds * 1e9)); }
};

}  // namespace truewatt
