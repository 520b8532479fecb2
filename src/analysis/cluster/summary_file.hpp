#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include "analysis/cluster/node_summary.hpp"

namespace truewatt {

/// Tells whether a recording is still the one that was fitted.
struct FileStamp {
  std::int64_t bytes = -1;  ///< negative if it could not be read
  std::int64_t changed_ns = 0;
  std::uint64_t hash = 0;
};
FileStamp stamp_of(const std::string& path);
/// The content is read only if the time differs, as that of a copy does, or `may_grow`, as it may within one tick.
bool has_stamp(const std::string& path, const FileStamp& stamp, bool may_grow);

/// What is made of the recordings that bear one node's name. Their paths are bare file names.
struct SummaryFile {
  struct Source {
    RankFile file;
    FileStamp stamp;
  };
  /// The node chose its files without seeing the rest of the job, so the merge checks that choice.
  struct Fit {
    std::vector<std::string> files;
    std::map<std::string, std::string> counted_on;
    NodeSummary summary;
  };
  std::string options;
  std::size_t nodes_in_folder = 0;
  std::vector<Source> sources;
  std::vector<Fit> fits;
};

/// The options that a job's figures depend on, as a user would give them.
std::string describe_options(const FileOptions& options);

/// The file appears whole or not at all, also on NFS. Throws an Error.
void write_summary_file(const std::string& path, const SummaryFile& summary);
/// Throws an Error if it is damaged, or was made by another version or with other options.
SummaryFile read_summary_file(const std::string& path, const std::string& options);

}  // namespace truewatt
