#include "live/neighbours.hpp"

#include <unistd.h>

#include <algorithm>

#include "platform/process_cpu.hpp"
#include "platform/processes.hpp"

namespace truewatt {

Neighbours::Neighbours(const Discovery& discovery, Recorder& recorder, pid_t root) : recorder_(recorder), root_(root) {
  for (const Device* device : discovery.devices()) kinds_[device->id] = device->kind;
  // Reading every process's CPU time would cost more than all sampling. The rest is what the machine used beside it.
  census_.emplace(
      discovery,
      [root, tree = ProcessTreeCpu(root)]() mutable {
        return std::map{std::pair{root, tree.seconds()}};
      },
      [this](const CensusCount& count) { take(count); });
}

Neighbours::~Neighbours() {
  census_.reset();
  if (zero_ns_ != 0) write(until_ns_);
}

void Neighbours::work_starts() {
  zero_ns_ = recorder_.start_ns();
  if (census_) census_->hurry();
}

/// In a container the driver's process ids are the host's. There, only those that came before the work are known.
Whose Neighbours::owner_of(pid_t process) {
  if (process == Census::kUnlisted) return Whose::kOther;
  if (const auto known = owners_.find(process); known != owners_.end()) return known->second;
  const std::vector<pid_t> line = ancestry_of(process);
  const bool is_own = std::ranges::count(line, root_) + std::ranges::count(line, ::getpid()) > 0;
  const bool came_before = zero_ns_ == 0 && root_ == ::getpid();
  return owners_[process] = is_own ? Whose::kOwn : !line.empty() || came_before ? Whose::kOther : Whose::kUnknown;
}

void Neighbours::take(const CensusCount& count) {
  constexpr std::int64_t kStretches = 600;  // they grow with the run, so that days of it need only thousands
  const double seconds = static_cast<double>(count.end_ns - count.start_ns) * 1e-9;
  for (const auto& [device, users] : count.users) {
    for (const ProcessUse& use : users) {
      ProcessActivity& sum = pending_[device][use.process];
      sum.owner = owner_of(use.process);
      sum.memory_mib = std::max(sum.memory_mib, use.memory_mib);
      if (use.busy_percent) sum.busy = sum.busy.value_or(0) + *use.busy_percent / 100 * seconds;
    }
  }
  until_ns_ = count.end_ns;
  if (zero_ns_ != 0 && until_ns_ - since_ns_ > (until_ns_ - zero_ns_) / kStretches) write(until_ns_);
}

void Neighbours::write(std::int64_t end_ns) {
  constexpr double kBackgroundCores = 0.25;  // the system's own chores
  constexpr double kTicksS = 0.05;           // the kernel counts CPU time in steps of 10 ms
  const auto since_zero = [&](std::int64_t ns) { return static_cast<double>(ns - zero_ns_) * 1e-9; };
  const Interval time{since_zero(std::exchange(since_ns_, end_ns)), since_zero(end_ns)};
  for (auto& [device, users] : std::exchange(pending_, {})) {
    const bool is_cpu = kinds_[device] == DeviceKind::kCpu;
    const auto is_neighbour = [&](const auto& entry) {
      return entry.second.owner == Whose::kOther &&
             (!is_cpu || entry.second.busy.value_or(0) * cpus_ > kBackgroundCores * time.length() + kTicksS);
    };
    if (time.length() <= 0 || std::ranges::none_of(users, is_neighbour)) continue;
    for (auto& [process, use] : users) {
      std::tie(use.device, use.process, use.time) = std::tie(device, process, time);
      if (use.busy) *use.busy /= time.length();
      recorder_.writer().note_use(use);
    }
  }
}

}  // namespace truewatt
