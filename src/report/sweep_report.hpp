#pragma once

#include <ostream>
#include <string>
#include "core/results/sweep_result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Such as "300 W, batch=16".
std::string describe_point(const SweepPoint& point);
/// Such as "best, knee".
std::string roles_of(const SweepChoice& choice, std::size_t point);
/// The best point and its rivals, as labelled lines.
std::vector<std::pair<std::string, std::string>> findings_of(const SweepResult& sweep);

std::string render_sweep(const SweepResult& sweep, const Style& style);
/// The schema truewatt.sweep/1.
void write_sweep_json(const SweepResult& sweep, std::ostream& out);

}  // namespace truewatt
