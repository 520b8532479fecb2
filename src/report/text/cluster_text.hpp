#pragma once

#include <string>
#include "core/results/result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Lines on the nodes, their balance and their clocks, and tables of the nodes and the ranks. Of many, those have the
/// notable ones.
std::string render_nodes(const Cluster& cluster, const Style& style);

}  // namespace truewatt
