#pragma once

#include <ostream>
#include <string>
#include "core/results/node_ranking.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

std::string render_ranking(const NodeRanking& ranking, const Style& style);
/// A "NodeName=... Weight=..." line per weight. A name that Slurm could take for more than a name is left out.
std::string render_slurm_weights(const NodeRanking& ranking);
/// The schema truewatt.nodes/1.
void write_ranking_json(const NodeRanking& ranking, std::ostream& out);

}  // namespace truewatt
