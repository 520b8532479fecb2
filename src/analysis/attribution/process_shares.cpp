#include "analysis/attribution/process_shares.hpp"
#include <algorithm>
#include <map>

namespace truewatt {
namespace {

std::map<double, std::vector<const ProcessActivity*>> busy_polls(const Measurement& measurement,
                                                                 const std::string& device, Interval window) {
  std::map<double, std::vector<const ProcessActivity*>> by_start;
  for (const ProcessActivity& one : measurement.processes) {
    if (one.device == device && one.busy > 0 && one.time.within(window).length() > 0)
      by_start[one.time.start].push_back(&one);
  }
  return by_start;
}

}  // namespace

std::vector<Interval> process_stretches(const Measurement& measurement, const std::string& device, Interval window) {
  std::vector<Interval> stretches;
  for (const auto& entry : busy_polls(measurement, device, window))
    stretches.push_back(entry.second.front()->time.within(window));
  return stretches;
}

std::vector<ProcessShare> share_among_processes(const Measurement& measurement, const std::string& device,
                                                Interval window, std::span<const Energy> of_stretch) {
  std::map<int, ProcessShare> by_process;
  auto energy = of_stretch.begin();
  for (const auto& entry : busy_polls(measurement, device, window)) {
    double all_busy = 0;
    for (const ProcessActivity* one : entry.second) all_busy += one->busy;
    for (const ProcessActivity* one : entry.second)
      by_process.try_emplace(one->process, ProcessShare{device, one->process, one->name}).first->second.energy_j +=
          energy->best_j() * one->busy / all_busy;
    ++energy;
  }
  std::vector<ProcessShare> shares;
  for (auto& entry : by_process) shares.push_back(std::move(entry.second));
  std::ranges::sort(shares, std::greater{}, &ProcessShare::energy_j);
  return shares;
}

}  // namespace truewatt
