#pragma once

#include <functional>
#include <string>
#include <vector>

#include "platform/process/child.hpp"

namespace truewatt {

/// Splits a rank in two, so that it can end with its command while its sensors are still needed by other ranks.
///
/// The process that the launcher knows stays the command's parent, passes signals and messages on, and exits when it is
/// told to. The measuring goes on in a new process, the worker, which dies with it until then.
class RankWorker {
 public:
  /// Returns only in the worker. The other process first calls `let_go`. Create it before any thread or driver.
  /// `inherited` are the descriptors that this process was started with.
  RankWorker(Child& child, std::vector<int> inherited, const std::function<void()>& let_go);

  /// Call these in this order, and the first once the worker has started its own helpers. See Orphans and Child.
  void expect_orphans();
  Ending wait();
  std::string names_of_orphans();
  /// Lets the launcher see the rank end with this status. Nothing that is printed after it is seen.
  void end_rank(int status);

 private:
  std::vector<int> inherited_;
  Descriptor link_;
};

}  // namespace truewatt
