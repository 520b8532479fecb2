#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "analysis/attribution/sharing_rule.hpp"
#include "core/data/live_state.hpp"
#include "live/census.hpp"
#include "platform/clock.hpp"

namespace truewatt {

struct GroupEnergy {
  double joules = 0;
  double least_j = 0;  ///< these two as of the latest count of processes
  double most_j = 0;
  double last_seen_s = 0;
};
/// By device, kind of group and group.
using GroupTable = std::map<std::tuple<std::string, GroupKind, std::string>, GroupEnergy>;

/// Estimates who used each device's energy. The shares and the idle part always add up to it.
class Shares {
 public:
  explicit Shares(const Discovery& discovery);

  /// Shares out what `latest` has gained since the last call, and returns it with its processes.
  const std::vector<LiveDevice>& update(const std::vector<LiveDevice>& latest);
  GroupTable groups;

 private:
  struct Users {
    std::vector<LiveProcess> processes;
    std::vector<Claim> claims;
  };
  using Headcounts = std::map<std::string, Users>;
  struct Ledger {
    std::vector<UseTally> recent;
    double work_j = 0;  ///< since the last of those
    double seconds = 0;
    bool has_rested = false;  ///< until then, what passes for idle power may hold steady work
  };

  GroupEnergy& account(const std::string& device, const LiveProcess& process, double now_s);
  void settle(LiveDevice& live, Ledger& ledger, Users users, double now_s);
  void charge(LiveDevice& live, Ledger& ledger, double joules, double seconds, double now_s);

  std::vector<LiveDevice> devices_;
  std::vector<Ledger> ledgers_;
  std::int64_t last_ns_ = now_ns();
  std::mutex mutex_;
  std::optional<Headcounts> fresh_;
  Census census_;
};

}  // namespace truewatt
