#pragma once

#include <string>

#include "core/measurement.hpp"

namespace truewatt {

/// Adds the regions of a CSV file (name,start,end and optionally device), whose times are spelled as the
/// measurement's are. Throws an Error that names the line of any region that does not fit the measurement.
void add_regions_from_file(const std::string& path, Measurement& measurement);

/// Throws an Error that starts with `what` unless `time` lies within the measurement, give or take a poll.
void require_within(const Measurement& measurement, Interval time, const std::string& what);

}  // namespace truewatt
