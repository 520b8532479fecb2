#pragma once

#include <sys/types.h>
#include <string>
#include <vector>
#include "sensors/source.hpp"

namespace truewatt {

/// The ranks of one job on this node. They agree on who samples which sensor, and on when the node's work starts and
/// ends. Each flag that they show is a socket with an abstract name: it needs no file system, and falls when its
/// process dies. All waits end on a signal that asks to stop.
class NodeRanks {
 public:
  /// Waits a few seconds at most for the others to arrive. Create it after the Child.
  NodeRanks(const std::string& folder, const LaunchInfo& launch);

  [[nodiscard]] const std::vector<pid_t>& fellows() const { return fellows_; }
  /// Whether this rank is the one to sample the source.
  bool claim(const Source& source);
  /// Returns once no rank's sensors are still starting, and tells whether any rank samples.
  bool wait_until_all_are_ready();
  void work_ended() { running_ = Descriptor(); }
  [[nodiscard]] bool others_are_running() const { return any_is_up("running"); }
  void wait_for_the_others() const;
  /// Tells that this rank's file is finished. If it is the last to end, returns once all are.
  void recording_ended();

 private:
  [[nodiscard]] Descriptor raise(const std::string& flag) const;
  /// A connection that breaks when the flag falls; none if it is not up, or is another user's.
  [[nodiscard]] Descriptor watch(const std::string& flag, pid_t* owner = nullptr) const;
  [[nodiscard]] bool any_is_up(const std::string& kind) const;
  void wait_while_any(const std::string& kind, double most_s) const;

  std::string prefix_;
  int slots_ = 0;
  Descriptor present_;
  Descriptor preparing_;
  Descriptor running_;
  Descriptor recording_;
  std::vector<Descriptor> claims_;
  std::vector<pid_t> fellows_;
};

}  // namespace truewatt
