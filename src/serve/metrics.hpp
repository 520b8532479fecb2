#pragma once

#include <string>
#include <vector>
#include "live/shares.hpp"

namespace truewatt {

struct MetricsOptions {
  bool simulated = false;
  bool dcgm_names = false;
};

/// The page for Prometheus, in its text format.
std::string render_metrics(const std::vector<LiveDevice>& devices, const GroupTable& groups,
                           const MetricsOptions& options);

}  // namespace truewatt
