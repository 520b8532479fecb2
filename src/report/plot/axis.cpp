#include "report/plot/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace truewatt {
namespace {

AxisTicks ticks_within(Interval range, double step, double unit_size, std::string unit) {
  constexpr double kSlack = 1e-6;
  constexpr int kMostTicks = 100;
  AxisTicks axis{.unit = std::move(unit)};
  const int decimals = std::clamp(-static_cast<int>(std::floor(std::log10(step / unit_size) + kSlack)), 0, 9);
  const double first = std::ceil(range.start / step - kSlack);
  for (int i = 0; i < kMostTicks && first + i <= range.end / step + kSlack; ++i) {
    const double place = (first + i) * step;
    axis.ticks.push_back({place, fmt::format("{:.{}f}", place / unit_size + 0.0, decimals)});
  }
  return axis;
}

}  // namespace

double round_step(double rough) {
  const double decade = std::pow(10.0, std::floor(std::log10(rough)));
  for (const double times : {1, 2, 5}) {
    if (times * decade >= rough) return times * decade;
  }
  return 10 * decade;
}

AxisTicks time_ticks(Interval time, double most) {
  const bool is_brief = std::max(std::abs(time.start), std::abs(time.end)) < 0.5;
  const auto [size, unit] = time.length() > 3 * 3600 ? std::pair(3600.0, "h")
                            : time.length() > 300    ? std::pair(60.0, "min")
                            : is_brief               ? std::pair(1e-3, "ms")
                                                     : std::pair(1.0, "s");
  return ticks_within(time, size * round_step(time.length() / size / std::max(most, 2.0)), size, unit);
}

AxisTicks power_ticks(double top_w, double step_w) {
  const auto [size, unit] = top_w >= 1e7   ? std::pair(1e6, "MW")
                            : top_w >= 1e4 ? std::pair(1e3, "kW")
                            : top_w < 0.1  ? std::pair(1e-3, "mW")
                                           : std::pair(1.0, "W");
  return ticks_within({0, top_w}, step_w, size, unit);
}

}  // namespace truewatt
