#pragma once

#include <string>
#include "core/results/result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Lines on the nodes, their balance and their clocks, and a table of them. Of many, it has the notable ones.
std::string render_nodes(const Cluster& cluster, const Style& style);

}  // namespace truewatt
