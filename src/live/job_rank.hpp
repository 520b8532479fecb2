#pragma once

#include <functional>
#include <optional>
#include <string>
#include "live/setup.hpp"
#include "record/node_ranks.hpp"

namespace truewatt {

/// Whether `run -o` means a folder, for all the ranks of a job.
bool is_job_folder(const std::string& output);

/// What a run does differently as one rank among several.
class JobRank {
 public:
  /// Makes the folder that the options name, and points them to this rank's file in it. Throws an Error.
  JobRank(LiveOptions& live, const LaunchInfo& launch);

  /// Keeps the sources that are this rank's to sample. A rank may have no sensor, as long as its node has.
  std::optional<Discovery> open_share_of_sensors(const std::function<bool(double)>& keep_waiting);
  /// Of `open_share_of_sensors`, before others got theirs.
  [[nodiscard]] const std::vector<Device>& settable() const { return settable_; }
  /// Returns once all sensors of the node are being sampled. Throws an Error if there is none.
  void wait_for_start();
  /// Returns whether this rank samples for others that are still running.
  bool work_ended();
  [[nodiscard]] NodeRanks& ranks() { return ranks_; }

 private:
  LiveOptions& live_;
  NodeRanks ranks_;
  std::vector<Device> settable_;
  std::exception_ptr without_sensors_;
  bool samples_ = false;
};

}  // namespace truewatt
