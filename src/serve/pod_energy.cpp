#include "serve/pod_energy.hpp"

#include <cmath>

namespace truewatt {

void PodEnergy::update(const GroupTable& groups) {
  std::set<std::string> ids;
  for (const auto& entry : groups) {
    if (std::get<GroupKind>(entry.first) == GroupKind::kContainer) ids.insert(std::get<2>(entry.first));
  }
  const PodContainers named = names_.of(ids);
  const auto passed_before_j = std::exchange(passed_on_j_, {});
  auto earlier = std::exchange(series_, {});
  for (const auto& [key, energy] : groups) {
    const auto& [device, kind, id] = key;
    const auto name = named.find(id);
    if (kind != GroupKind::kContainer || name == named.end()) continue;
    const std::pair own{device, name->second};
    Series& series = series_.try_emplace(own, earlier[own]).first->second;
    series.joules += energy.joules - (passed_before_j.contains(key) ? passed_before_j.at(key) : 0);
    passed_on_j_[key] = energy.joules;
  }
}

std::string PodEnergy::metrics() {
  // Prometheus loses what a series holds when it is first seen. Two, as it often runs in pairs.
  constexpr int kScrapesAtZero = 2;
  MetricsPage page;
  page.family("truewatt_estimated_pod_energy_joules_total",
              "A container's estimated share of a device's energy above idle, by its pod.");
  for (auto& [key, series] : series_) {
    const PodContainer& name = key.second;
    series.scrapes = std::min(series.scrapes + 1, kScrapesAtZero + 1);
    page.sample({{"device", key.first},
                 {"namespace", name.name_space},
                 {"pod", name.pod},
                 {"container", name.container},
                 {"workload_kind", name.workload_kind},
                 {"workload", name.workload}},
                series.scrapes > kScrapesAtZero ? std::floor(series.joules) : 0);
  }
  return page.text;
}

}  // namespace truewatt
