#include "core/data/device.hpp"

namespace truewatt {

namespace {

double ceiling_w(const Device& device) {
  constexpr double kOverLimit = 3;  // real cards pass their limit briefly, but not by this much
  if (const double limit_w = device.limits.max_w.value_or(device.limits.critical_w.value_or(0)); limit_w > 0)
    return kOverLimit * limit_w;
  // A log's column may hold the sum of many devices; only a sentinel such as 65,535 W is out of the question.
  if (device.topology.is_of_many || (device.kind == DeviceKind::kOther && device.driver.empty())) return 1e9;
  return device.kind == DeviceKind::kNode ? 1e6 : device.topology.rapl_zone.empty() ? 30000 : 3000;
}

}  // namespace

ValidRange valid_range(const Device& device) {
  using Zero = ValidRange::Zero;
  // A rail is gated in microseconds, but no machine is switched off for one poll.
  if (device.topology.may_be_off && device.kind != DeviceKind::kNode) return {Zero::kValid, ceiling_w(device)};
  const bool may_be_off = device.topology.may_be_off || device.kind == DeviceKind::kOther;
  return {may_be_off ? Zero::kValidIfItLasts : Zero::kFailedPoll, ceiling_w(device)};
}

}  // namespace truewatt
