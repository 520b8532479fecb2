#include "report/plot/power_bins.hpp"

#include <algorithm>

namespace truewatt {

std::vector<PowerBin> bin_power(const DrawnDevices& devices, const std::vector<double>& edges) {
  std::vector<PowerBin> bins(edges.size() - 1);
  for (const DeviceResult* device : devices) {
    auto first = device->curve.begin();
    for (std::size_t i = 0; i < bins.size(); ++i) {
      while (first != device->curve.end() && first->time.end <= edges[i]) ++first;
      Interval range{kForever, 0};
      double seen_s = 0;
      for (auto point = first; point != device->curve.end() && point->time.start < edges[i + 1]; ++point) {
        const double seconds = point->time.within({edges[i], edges[i + 1]}).length();
        const Energy power = point->energy.scaled(1 / point->time.length());
        seen_s += seconds;
        bins[i].energy += power.scaled(seconds);
        bins[i].low_j += power.low_j() * seconds;
        bins[i].high_j += power.high_j() * seconds;
        range = {std::min(range.start, power.best_j()),
                 std::max({range.end, power.best_j(), point->highest_reading_w})};
      }
      bins[i].seen_s = std::max(bins[i].seen_s, seen_s);
      bins[i].most_w += range.end;
      bins[i].least_w += std::min(range.start, range.end);
    }
  }
  return bins;
}

DrawnDevices counted_among(std::span<const DeviceResult> devices) {
  DrawnDevices counted;
  for (const DeviceResult& device : devices) {
    if (device.in_total && !device.curve.empty()) counted.push_back(&device);
  }
  return counted;
}

DrawnDevices counted_on(const NodeResult& node, const Result& result) {
  return counted_among(std::span(result.devices).subspan(node.first_device, node.devices));
}

std::vector<double> even_edges(const DrawnDevices& devices, std::size_t most) {
  Interval all{kForever, -kForever};
  std::size_t steps = 1;
  for (const DeviceResult* device : devices) {
    all = {std::min(all.start, device->curve.front().time.start), std::max(all.end, device->curve.back().time.end)};
    steps = std::max(steps, 2 * device->curve.size());
  }
  steps = std::min(steps, most);
  std::vector<double> edges;
  for (std::size_t i = 0; i <= steps; ++i)
    edges.push_back(all.start + all.length() * static_cast<double>(i) / static_cast<double>(steps));
  return edges;
}

}  // namespace truewatt
