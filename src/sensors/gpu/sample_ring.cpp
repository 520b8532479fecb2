#include "sensors/gpu/sample_ring.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "platform/clock.hpp"

namespace truewatt {

bool SampleRing::exists() const {
  unsigned value_type = 0;
  unsigned size = 0;
  const nvml::Status status = nvml::call(api_->samples, gpu_, type_, 0ULL, &value_type, &size, nullptr);
  return status == nvml::kSuccess && size > 0;
}

void SampleRing::drain(int channel, std::vector<RawSample>& samples) {
  constexpr std::int64_t kEveryNs = 45'000'000;
  constexpr std::int64_t kFirstReachNs = 300'000'000;  // earlier readings tell of other work
  constexpr std::int64_t kClockStepNs = 5'000'000;
  if (now_ns() - drained_ns_ < kEveryNs) return;
  const std::int64_t wall_ns = wall_now_ns();
  const bool is_first = std::exchange(drained_ns_, now_ns()) == 0;
  const std::int64_t ahead_ns = wall_ns - drained_ns_;
  // After a step of the wall clock, it cannot be told which of its two settings a stamp is on.
  if (std::abs(ahead_ns - std::exchange(wall_ahead_ns_, ahead_ns)) > kClockStepNs)
    seen_us_ = static_cast<unsigned long long>(wall_ns - (is_first ? kFirstReachNs : 0)) / 1000;

  std::array<nvml::RingSample, 256> ring;  // NOLINT(cppcoreguidelines-pro-type-member-init): the driver fills it
  unsigned value_type = 0;
  unsigned count = ring.size();
  if (api_->samples(gpu_, type_, seen_us_, &value_type, &count, ring.data()) != nvml::kSuccess ||
      value_type != nvml::kUnsigned)
    return;
  const std::span filled(ring.data(), std::min<std::size_t>(count, ring.size()));
  std::ranges::sort(filled, {}, &nvml::RingSample::time_us);
  // The caller stamps the samples midway through its read.
  const std::int64_t middle_ns = (wall_ns + wall_now_ns()) / 2;
  for (const nvml::RingSample& one : filled) {
    const std::int64_t age_ns = middle_ns - static_cast<std::int64_t>(one.time_us) * 1000;
    if (one.time_us <= seen_us_ || age_ns < 0) continue;
    seen_us_ = one.time_us;
    samples.push_back({channel, 0, one.value.milliwatts, age_ns});
  }
}

}  // namespace truewatt
