#pragma once

#include <atomic>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "marks/marks.hpp"

namespace truewatt::marks {

/// One thread's view of `clock_ns`. Asking the kernel's clock is most of a mark's cost, so a mark that closely follows
/// such a reading adds the processor's ticks to it. That keeps it within a microsecond of the clock.
class QuickClock {
 public:
  /// Ticks are of use only if they keep their pace in every power state.
  static bool is_possible() {
#if defined(__x86_64__)
    constexpr unsigned kPowerManagement = 0x80000007;
    constexpr unsigned kInvariantTsc = 1U << 8U;
    unsigned unused = 0;
    unsigned features = 0;
    return __get_cpuid(kPowerManagement, &unused, &unused, &unused, &features) != 0 && (features & kInvariantTsc) != 0;
#else
    return false;
#endif
  }

  std::int64_t now_ns() {
    const std::uint64_t since = ticks() - read_ticks_;
    if (since >= reach_ticks_) return read();
    return last_ns_ = read_ns_ + static_cast<std::int64_t>((since * ns_per_tick_) >> kFractionBits);
  }

 private:
  static constexpr unsigned kFractionBits = 32;
  static constexpr std::int64_t kReachNs = 20'000;
  static constexpr std::int64_t kPaceOverNs = 1'000'000;

  static std::uint64_t ticks() {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }

  [[gnu::noinline]] std::int64_t read() {
    reach_ticks_ = 0;  // for a signal handler that marks meanwhile
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const std::uint64_t before = ticks();
    const std::int64_t now = clock_ns();
    const std::uint64_t after = ticks();
    // Ticks may have run a little ahead of the clock, and an end must not come before its begin.
    read_ns_ = last_ns_ = now > last_ns_ ? now : last_ns_;
    read_ticks_ = after;
    constexpr std::uint64_t kUndisturbedTicks = 1000;
    if (after - before > kUndisturbedTicks) return last_ns_;
    if (const std::int64_t span_ns = now - pace_ns_; span_ns > kPaceOverNs) {
      // A longer span may hold a suspend, in which the ticks stop.
      const bool is_usable = span_ns < 100 * kPaceOverNs && after > pace_ticks_;
      ns_per_tick_ = is_usable ? (static_cast<std::uint64_t>(span_ns) << kFractionBits) / (after - pace_ticks_) : 0;
      pace_ns_ = now;
      pace_ticks_ = after;
    }
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (ns_per_tick_ > 0) reach_ticks_ = (static_cast<std::uint64_t>(kReachNs) << kFractionBits) / ns_per_tick_;
    return last_ns_;
  }

  std::uint64_t read_ticks_ = 0;
  std::uint64_t reach_ticks_ = 0;
  std::uint64_t ns_per_tick_ = 0;
  std::int64_t read_ns_ = 0;
  std::int64_t last_ns_ = 0;
  std::int64_t pace_ns_ = 0;  // since when the pace of the ticks is being timed
  std::uint64_t pace_ticks_ = 0;
};

}  // namespace truewatt::marks
