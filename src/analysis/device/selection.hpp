#pragma once

#include <string>
#include <vector>

#include "analysis/options.hpp"
#include "core/data/channel.hpp"

namespace truewatt {

/// For each device, why the total leaves it out, or an empty text. No joule is counted twice.
/// A log's total is its outermost rail; a command's is its components, with a node meter beside them.
/// Throws a UsageError if the options ask for devices that are not there.
std::vector<std::string> select_devices(const std::vector<Device>& devices, const AnalysisOptions& asked,
                                        bool is_command);

}  // namespace truewatt
