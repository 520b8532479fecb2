#pragma once

#include "live/shares.hpp"
#include "serve/metrics_page.hpp"
#include "serve/pod_names.hpp"

namespace truewatt {

/// The containers' shares, under the names of their pods. A container's energy waits until its name is known, and one
/// that restarts carries on its series.
class PodEnergy {
 public:
  PodEnergy(const std::string& node, Say say) : names_(node, std::move(say)) {}

  void update(const GroupTable& groups);
  /// Counts as a scrape.
  [[nodiscard]] std::string metrics();

 private:
  struct Series {
    double joules = 0;
    int scrapes = 0;
  };

  PodNames names_;
  std::map<GroupTable::key_type, double> passed_on_j_;
  std::map<std::pair<std::string, PodContainer>, Series> series_;  // by device
};

}  // namespace truewatt
