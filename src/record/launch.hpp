#pragma once

#include <optional>
#include <string>
#include "core/data/channel.hpp"

namespace truewatt {

/// How a launcher has started this process, as its environment tells.
struct Launch {
  std::string launcher = "none";
  std::string node;
  std::optional<int> rank;
  int ranks = 0;  ///< in the job, and on this node; 0 if unknown
  int ranks_here = 0;
  std::string job;
  std::string node_list;  ///< as Slurm writes it
  int restart = 0;

  static Launch detect();
  [[nodiscard]] bool has_fellows() const { return ranks > 1 || ranks_here > 1 || rank > 0; }
  /// Of its recording, within the job's folder.
  [[nodiscard]] std::string file_name() const;
  /// What a recording keeps of it, and of how well the kernel knows the time.
  [[nodiscard]] Facts facts() const;
};

}  // namespace truewatt
