#pragma once

#include <ostream>
#include <span>

#include "core/results/past_run.hpp"
#include "core/time/time_zone.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

std::string render_runs(std::span<const PastRun> runs, const TimeZone& zone, const Style& style);
void write_runs_json(std::span<const PastRun> runs, std::ostream& out);
void write_runs_csv(std::span<const PastRun> runs, std::ostream& out);

/// `by` names the groups' values.
std::string render_groups(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, const Style& style);
void write_groups_json(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, std::ostream& out);
void write_groups_csv(const std::vector<RunGroup>& groups, const std::vector<std::string>& by, std::ostream& out);

}  // namespace truewatt
