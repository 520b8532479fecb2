#include "analysis/device/scaling.hpp"

namespace truewatt {
namespace {

std::optional<double> tdp_of(const std::vector<DeviceResult>& devices) {
  double sum = 0;
  for (const DeviceResult& device : devices) {
    const auto watts = device.device.limits.default_w;
    if (device.in_total && !watts) return std::nullopt;
    if (device.in_total) sum += watts.value_or(0);
  }
  return sum;
}

}  // namespace

void apply_scaling(const Scaling& scaling, Result& result) {
  result.scaling = scaling;
  result.measured_boundary = result.boundary;
  result.tdp_w = tdp_of(result.devices);
  if (!scaling.is_scaled()) return;
  result.boundary = scaling.pue ? Boundary::kFacility : Boundary::kNode;
  const double factor = scaling.factor();
  const auto scale = [&](Energy& energy) { energy = energy.scaled(factor); };
  for (std::optional<Energy>* energy : {&result.total.energy, &result.outside_regions}) {
    if (*energy) scale(**energy);
  }
  for (std::optional<double>* watts : {&result.total.mean_w, &result.total.peak_w}) {
    if (*watts) **watts *= factor;
  }
  if (result.above_idle) {
    result.above_idle->idle_w *= factor;
    scale(result.above_idle->marginal);
    scale(result.above_idle->after);
  }
  for (RegionResult& region : result.regions) {
    scale(region.energy);
    scale(region.self);
  }
  for (Occurrence& occurrence : result.occurrences) scale(occurrence.energy);
}

}  // namespace truewatt
