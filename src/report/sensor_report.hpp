#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "core/data/live_state.hpp"
#include "core/data/mig_listing.hpp"
#include "core/data/warning.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// What can be measured on a machine.
struct SensorSurvey {
  std::vector<LiveDevice> devices;
  std::vector<Channel> channels;
  std::vector<UnavailableSensor> unavailable;
  std::vector<Warning> warnings;
  std::vector<MigListing> mig;
  bool simulated = false;
};

std::string render_sensors(const SensorSurvey& survey, const Style& style);
void write_sensors_json(const SensorSurvey& survey, std::ostream& out);

}  // namespace truewatt
