#pragma once

#include <map>
#include <string>
#include <vector>
#include "core/data/warning.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {

/// The recordings of one node, in the order of their ranks.
struct NodeFiles {
  std::string name;
  std::vector<std::pair<std::string, Checksums>> paths;
  std::map<std::string, std::string> counted_on;  ///< by UUID, the other node under whose name a GPU is counted
};

struct JobFiles {
  std::vector<NodeFiles> nodes;
  std::vector<std::string> missing_nodes;
  std::vector<int> missing_ranks;
  std::vector<Warning> warnings;
  bool has_every_file = true;
};

/// The *.twr files in a folder.
std::vector<std::string> recordings_in(const std::string& folder);
/// Whether these are a job's folder, or the recordings of its ranks.
bool is_job(const std::vector<std::string>& paths);
/// Sorts the recordings of the latest job among them by node. Throws an Error if none can be read.
JobFiles find_job(const std::vector<std::string>& paths);

}  // namespace truewatt
