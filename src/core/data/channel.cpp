#include "core/data/channel.hpp"

#include "core/base/text.hpp"

namespace truewatt {

double ceiling_w(const Device& device) {
  constexpr double kOverLimit = 3;  // real cards pass their limit briefly, but not by this much
  if (const double limit_w = parse_number(fact(device.facts, "max_limit_w")).value_or(0); limit_w > 0)
    return kOverLimit * limit_w;
  // A log's column may hold the sum of many devices; only a sentinel such as 65,535 W is out of the question.
  if (device.kind == DeviceKind::kOther && !device.facts.contains("driver")) return 1e9;
  return device.kind == DeviceKind::kNode ? 1e6 : device.facts.contains("zone") ? 3000 : 30000;
}

}  // namespace truewatt
