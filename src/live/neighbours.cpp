#include "live/neighbours.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/attribution/sharing_rule.hpp"
#include "platform/process_cpu.hpp"
#include "platform/processes.hpp"

namespace truewatt {
namespace {

constexpr pid_t kNewlyUnlisted = -1;  // CPU time beyond what others used before the work

}  // namespace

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

/// Only what was there before the work is surely someone else's: a daemon, such as Docker's, may start more on its
/// behalf. In a container the driver's process ids are the host's, and cannot be looked up.
Neighbours::Acquaintance Neighbours::meet(pid_t process) {
  if (process == Census::kUnlisted) return {Whose::kOther, true};
  if (process == kNewlyUnlisted) return {Whose::kUnknown, true};
  if (const auto known = known_.find(process); known != known_.end()) return known->second;
  const std::vector<pid_t> line = ancestry_of(process);
  if (std::ranges::count(line, root_) + std::ranges::count(line, ::getpid()) > 0)
    return known_[process] = {Whose::kOwn, false};
  const std::optional<double> started_s = start_of(process);
  const bool came_before = started_s ? *started_s <= start_of(root_) : zero_ns_ == 0 && root_ == ::getpid();
  return known_[process] = {came_before ? Whose::kOther : Whose::kUnknown, came_before || started_s};
}

void Neighbours::add(const std::string& device, const ProcessUse& use, double seconds) {
  ProcessActivity& sum = pending_[device][use.process];
  sum.owner = meet(use.process).owner;
  sum.memory_mib = std::max(sum.memory_mib, use.memory_mib);
  if (use.busy_percent) sum.busy = sum.busy.value_or(0) + *use.busy_percent / 100 * seconds;
}

void Neighbours::take(const CensusCount& count) {
  constexpr std::int64_t kStretches = 600;  // they grow with the run, so that days of it need only thousands
  const double seconds = static_cast<double>(count.end_ns - count.start_ns) * 1e-9;
  for (const auto& [device, users] : count.users) {
    for (ProcessUse use : users) {
      if (use.process == Census::kUnlisted) {
        const double percent = use.busy_percent.value_or(0);
        if (zero_ns_ == 0 || count.start_ns < zero_ns_) cpu_percent_before_ = percent;
        use.busy_percent = std::min(percent, cpu_percent_before_);
        if (percent > cpu_percent_before_) add(device, {kNewlyUnlisted, percent - cpu_percent_before_}, seconds);
      }
      add(device, use, seconds);
    }
  }
  until_ns_ = count.end_ns;
  if (zero_ns_ != 0 && until_ns_ - since_ns_ > (until_ns_ - zero_ns_) / kStretches) write(until_ns_);
}

void Neighbours::write(std::int64_t end_ns) {
  constexpr double kTicksS = 0.05;  // the kernel counts CPU time in steps of 10 ms
  const auto since_zero = [&](std::int64_t ns) { return static_cast<double>(ns - zero_ns_) * 1e-9; };
  const Interval time{since_zero(std::exchange(since_ns_, end_ns)), since_zero(end_ns)};
  for (auto& [device, users] : std::exchange(pending_, {})) {
    std::optional<double> strangers_s;
    for (const auto& [process, use] : users) {
      if (meet(process).is_stranger) strangers_s = strangers_s.value_or(0) + use.busy.value_or(0);
    }
    if (time.length() <= 0 || !strangers_s) continue;
    if (kinds_[device] == DeviceKind::kCpu && *strangers_s < kBackgroundCores * time.length() + kTicksS) continue;
    for (auto& [process, use] : users) {
      std::tie(use.device, use.process, use.time) = std::tie(device, process, time);
      if (use.busy) *use.busy /= time.length();
      recorder_.writer().note_use(use);
    }
  }
}

}  // namespace truewatt
