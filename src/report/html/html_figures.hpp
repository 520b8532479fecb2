#pragma once

#include <nlohmann/json.hpp>
#include "core/results/result.hpp"

namespace truewatt {

// The data of a report's pictures, as the scripts under page/ take them. Each is of bounded size.

/// Where steps are merged, their highest and lowest are kept beside their mean.
nlohmann::json timeline_figure(const Result& result);
/// A timeline of the total alone, with its peak.
nlohmann::json overview_figure(const Result& result, const std::string& label);
nlohmann::json flame_figure(const Result& result);
nlohmann::json node_by_time_figure(const Result& result, const Cluster& cluster);
/// From a result's JSON.
nlohmann::json node_by_phase_figure(const nlohmann::json& result);

}  // namespace truewatt
