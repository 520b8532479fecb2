#pragma once

#include <span>
#include <vector>

#include "core/results/result.hpp"

namespace truewatt {

/// Devices whose curves a picture adds up.
using DrawnDevices = std::vector<const DeviceResult*>;

struct PowerBin {
  double seen_s = 0;
  Energy energy;
  double low_j = 0;
  double high_j = 0;
  double most_w = 0;
  double least_w = 0;
};

/// The devices' power added up between successive `edges`.
std::vector<PowerBin> bin_power(const DrawnDevices& devices, const std::vector<double>& edges);

/// Those that are in the total and have a curve.
DrawnDevices counted_among(std::span<const DeviceResult> devices);
DrawnDevices counted_on(const NodeResult& node, const Result& result);

/// Of at most this many steps over all their time.
std::vector<double> even_edges(const DrawnDevices& devices, std::size_t most);

}  // namespace truewatt
