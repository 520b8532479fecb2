#pragma once

#include <cstdint>
#include <utility>

#include "platform/clock.hpp"

#include "core/data/series.hpp"

namespace truewatt {

/// Tells how old a reading is from the device's own stamp, whatever that clock's zero. Unless it is the wall clock,
/// the freshest reading so far is taken to have no age.
class DeviceClock {
 public:
  /// An age beyond `oldest_s` means that the device's clock has been set.
  explicit DeviceClock(double oldest_s) : oldest_ns_(oldest_s * 1e9) {}

  /// Appends the reading, unless it repeats the last one. `stamp_ns` is 0 if there is none.
  void add(int channel, std::int64_t count, double stamp_ns, std::vector<RawSample>& samples) {
    const bool same_stamp = stamp_ns == std::exchange(stamp_ns_, stamp_ns);
    const bool same_count = count == std::exchange(count_, count);
    if (stamp_ns == 0 || count == RawSample::kFailed || (same_stamp && !same_count)) {
      samples.push_back({channel, 0, count});
    } else if (!same_stamp) {
      samples.push_back({channel, 0, count, static_cast<std::int64_t>(age_ns())});
    }
  }

 private:
  double age_ns() {
    constexpr double kMostDrift = 2e-4;
    if (const double by_wall = static_cast<double>(wall_now_ns()) - stamp_ns_; by_wall >= 0 && by_wall < oldest_ns_)
      return by_wall;
    const auto now = static_cast<double>(now_ns());
    const double drift = kMostDrift * (now - std::exchange(seen_ns_, now));
    const double age = now - stamp_ns_ - offset_ns_ - drift;
    const double plausible = age > 0 && age < oldest_ns_ && has_offset_ ? age : 0;
    has_offset_ = true;
    offset_ns_ = now - stamp_ns_ - plausible;
    return plausible;
  }

  double oldest_ns_;
  double stamp_ns_ = 0;
  std::int64_t count_ = RawSample::kFailed;
  double offset_ns_ = 0;
  bool has_offset_ = false;
  double seen_ns_ = 0;
};

}  // namespace truewatt
