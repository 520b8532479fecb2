#include "analysis/attribution/kernel_group.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace truewatt {
namespace {

bool is_unresolved_kernel(const RegionResult& region) {
  return region.kind == RegionKind::kKernel && region.measured() && !region.energy.resolved();
}

}  // namespace

std::optional<Measurement> with_unresolved_kernels_grouped(const Measurement& measurement, const Result& result) {
  if (measurement.regions.traced.empty() || std::ranges::count_if(result.regions, is_unresolved_kernel) < 2)
    return std::nullopt;
  Measurement grouped = measurement;
  Regions& regions = grouped.regions;
  const int group = regions.names.intern(std::string("\0group", 6));  // which no file's name can be
  regions.owners = {{group}};
  TracedName& sums = regions.traced[group];
  for (Region& region : regions.all) {
    region.owner = is_unresolved_kernel(result.regions[region.name]) ? 0 : kNoOwner;
    if (region.owner != kNoOwner) sums = {RegionKind::kKernel, sums.calls + 1, sums.device_s + region.time.length()};
  }
  return grouped;
}

void take_kernel_group(const Result& grouped, Result& result) {
  KernelGroup& group = result.kernel_group.emplace(KernelGroup{grouped.regions.back()});
  for (const RegionResult& region : result.regions) {
    if (is_unresolved_kernel(region)) group.names.push_back(region.name);
  }
  result.warnings.push_back(
      {WarningCode::kUnresolved, "",
       fmt::format(
           "{} kernels are too short, or come in too fixed an order, to be told apart, and are also given as a group",
           group.names.size()),
       "replay them one by one, with truewatt.torch.profile or truewatt.do_bench"});
}

}  // namespace truewatt
