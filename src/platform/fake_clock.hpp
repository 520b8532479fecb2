#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "platform/clock.hpp"

namespace truewatt {

/// Time passes only while its owner's thread sleeps, and at once. Samplers do their work within that sleep.
class FakeClock final : public Clock {
 public:
  [[nodiscard]] std::int64_t now_ns() const override { return now_ns_; }

  void sleep_until(std::int64_t time_ns) override {
    while (now_ns_ < time_ns) {
      std::int64_t next_ns = time_ns;
      for (const auto& tick : ticks_) next_ns = std::min(next_ns, tick());
      now_ns_ = next_ns;
    }
  }

  bool drive(const std::function<std::int64_t()>& tick) override {
    ticks_.push_back(tick);
    return true;
  }

 private:
  std::atomic<std::int64_t> now_ns_ = 1'000'000'000'000;
  std::vector<std::function<std::int64_t()>> ticks_;
};

}  // namespace truewatt
