#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>
#include "core/data/live_state.hpp"
#include "platform/clock.hpp"
#include "sensors/source.hpp"

namespace truewatt {

struct GroupEnergy {
  double joules = 0;
  double last_seen_s = 0;
};
/// By device, kind of group and group.
using GroupTable = std::map<std::tuple<std::string, GroupKind, std::string>, GroupEnergy>;

/// Estimates who used each device's energy. The shares and the idle part always add up to it.
class Shares {
 public:
  /// Drivers are asked about their processes on a thread of its own, since they can hang.
  explicit Shares(const Discovery& discovery);
  ~Shares();
  Shares(const Shares&) = delete;
  Shares& operator=(const Shares&) = delete;

  /// Shares out what `latest` has gained since the last call, and returns it with its processes.
  const std::vector<LiveDevice>& update(const std::vector<LiveDevice>& latest);
  GroupTable groups;

 private:
  struct Census;
  void charge(LiveDevice& live, double joules, double seconds, double now_s);

  std::shared_ptr<Census> census_;
  std::vector<LiveDevice> devices_;
  std::int64_t last_ns_ = now_ns();
};

}  // namespace truewatt
