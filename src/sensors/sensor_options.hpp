#pragma once

#include <string>
#include <vector>

#include "core/base/option.hpp"
#include "platform/clock.hpp"

namespace truewatt {

struct RedfishOptions {
  std::string url;
  std::string credentials_file;
  std::string authority_file;
  bool insecure = false;

  bool operator==(const RedfishOptions&) const = default;
};

/// Which sensors to use, and where those are that cannot be found by looking.
struct SensorOptions {
  std::string simulate;
  std::vector<std::string> kinds;  ///< each of these is empty for all
  std::vector<std::string> devices;
  std::vector<std::string> channels;
  RedfishOptions redfish;
  std::string dcgm_exporter;
  std::vector<std::string> meters;
  bool may_sleep = true;  ///< false to wake a sleeping GPU
  bool may_ask_daemon = true;
  std::vector<int> fellow_ranks;  ///< processes whose descendants do the same job as ours
  Clock* clock = &Clock::system();

  bool operator==(const SensorOptions&) const = default;
};

void bind_sensors(Options& options, SensorOptions& sensors);

}  // namespace truewatt
