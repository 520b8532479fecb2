#include "report/export/curve_csv.hpp"

#include <fmt/format.h>

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "report/export/csv_cell.hpp"

namespace truewatt {
namespace {

double watts_of(const CurvePoint& point) { return point.energy.best_j() / point.time.length(); }

double running_median(const std::vector<CurvePoint>& curve, std::size_t at, std::size_t count) {
  const std::size_t half = std::min({count / 2, at, curve.size() - 1 - at});
  std::vector<double> watts;
  for (std::size_t i = at - half; i <= at + half; ++i) watts.push_back(watts_of(curve[i]));
  return median(std::move(watts));
}

}  // namespace

void write_curve_csv(const Result& result, std::size_t median_of, std::ostream& out) {
  out << "time_s,duration_s,device,power_w,low_w,high_w,raw_w" << (median_of > 1 ? ",median_w" : "")
      << (result.simulated ? ",simulated" : "") << '\n';
  // A log that counts time in numbers keeps its own; the others count from their start.
  const double origin = result.axis.spelling == TimeAxis::Spelling::kNumber ? result.axis.origin_whole_s : 0;
  for (const DeviceResult& device : result.devices) {
    const std::string id = text_cell(device.device.id);
    for (std::size_t i = 0; i < device.curve.size(); ++i) {
      const CurvePoint& point = device.curve[i];
      const double length = point.time.length();
      out << fmt::format("{:.6f},{:.6f},{},{:.6g},{:.6g},{:.6g},{:.6g}", origin + point.time.start, length, id,
                         watts_of(point), point.energy.low_j() / length, point.energy.high_j() / length,
                         point.energy.raw_j / length);
      if (median_of > 1) out << fmt::format(",{:.6g}", running_median(device.curve, i, median_of));
      out << (result.simulated ? ",true\n" : "\n");
    }
  }
}

void write_regions_csv(const Result& result, std::ostream& out) {
  out << (result.cluster ? "node," : "") << "name,count,duration_s,energy_j,low_j,high_j,raw_j,resolved,boundary"
      << (result.simulated ? ",simulated\n" : "\n");
  const auto row = [&](const RegionResult& region, const std::string& count, double duration_s, const Energy& e) {
    out << fmt::format("{},{},{:.9g},", text_cell(region.name), count, duration_s)
        << (region.measured() ? fmt::format("{:.9g},{:.9g},{:.9g},{:.9g},{}", e.best_j(), e.low_j(), e.high_j(),
                                            e.raw_j, e.resolved())
                              : ",,,,false")
        << ',' << name_of(result.boundary) << (result.simulated ? ",true\n" : "\n");
  };
  for (const RegionResult& region : result.regions) {
    if (result.cluster) out << "(all),";
    row(region, std::to_string(region.count), region.duration_s, region.energy);
  }
  if (!result.cluster) return;
  for (const NodeResult& node : result.cluster->nodes) {
    for (const NodeResult::InRegion& part : node.regions) {
      out << text_cell(node.name) << ',';
      row(result.regions[part.region], "", part.duration_s, part.energy);
    }
  }
}

}  // namespace truewatt
