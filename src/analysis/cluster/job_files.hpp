#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "core/data/warning.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {

/// An Error as plain data, which a summary can hold.
struct KeptError {
  std::string cause;
  std::string remedy;
};

/// What it takes to tell which job and node a recording belongs to.
struct RankFile {
  std::string path;
  std::string node;
  int rank = -1;
  int ranks = 0;
  int restart = 0;
  std::string job;
  std::string node_list;
  Interval wall;
  std::vector<std::string> sampled_gpus;
  std::optional<KeptError> failure;
  std::size_t command = 0;                   ///< a hash
  Checksums checksums = Checksums::kVerify;  ///< when it is opened in full
};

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

constexpr std::string_view kSummaryExtension = ".tws";

/// In the order of their names. Throws an Error.
std::vector<std::string> files_in(const std::string& folder, std::string_view extension);
/// The *.twr files in a folder.
std::vector<std::string> recordings_in(const std::string& folder);
/// Whether these are a job's folder, or the recordings of its ranks.
bool is_job(const std::vector<std::string>& paths);
/// A file that cannot be read gets a `failure`.
std::vector<RankFile> look_into_all(const std::vector<std::string>& recordings);
/// Sorts the recordings of the latest job among them by node. `paths` are those that the user gave. Throws an Error if
/// none could be read.
JobFiles sort_into_job(std::vector<RankFile> files, const std::vector<std::string>& paths);
/// Both, for folders and recordings.
JobFiles find_job(const std::vector<std::string>& paths);

}  // namespace truewatt
