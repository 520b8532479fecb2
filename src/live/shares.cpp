#include "live/shares.hpp"
#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include "core/base/text.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

using Holders = std::map<std::string, std::vector<LiveProcess>>;

LiveProcess identify(pid_t process) {
  const std::filesystem::path folder = host_path("proc") / std::to_string(process);
  LiveProcess found{process, text_in(folder / "comm"), GroupKind::kUnknown};
  for (const std::string& line : split(text_in(folder / "cgroup"), '\n')) {
    const std::string path = line.substr(std::min(line.find('/'), line.size()));
    if (path.empty() || (found.group_kind != GroupKind::kUnknown && path == "/")) continue;
    std::tie(found.group_kind, found.group) = std::pair(GroupKind::kCgroup, path);
    std::string above;
    for (const std::string& part : split(path, '/')) {
      const std::string id = part.substr(part.rfind('-') + 1, 64);
      // From Slurm 26.05 on, a job's cgroup is named by an id of its own.
      if (std::exchange(above, part).ends_with("slurmstepd.scope") && part != "system")
        std::tie(found.group_kind, found.group) = std::pair(GroupKind::kSlurmJob, part);
      if (part.starts_with("job_"))
        std::tie(found.group_kind, found.group) = std::pair(GroupKind::kSlurmJob, part.substr(4));
      if (id.size() == 64 && id.find_first_not_of("0123456789abcdef") == std::string::npos)
        std::tie(found.group_kind, found.group) = std::pair(GroupKind::kContainer, id.substr(0, kContainerIdDigits));
      if (found.group_kind != GroupKind::kCgroup) return found;
    }
  }
  return found;
}

void normalise(std::vector<LiveProcess>& processes) {
  double sum = 0;
  for (const LiveProcess& one : processes) sum += one.share;
  for (LiveProcess& one : processes) one.share = sum > 0 ? one.share / sum : 0;
  std::ranges::stable_sort(processes, std::greater{}, &LiveProcess::share);
}

/// By CPU time since `ticks` was taken.
std::vector<LiveProcess> cpu_users(std::map<pid_t, double>& ticks) {
  constexpr std::size_t kUserTime = 11;
  std::vector<LiveProcess> users;
  const std::map<pid_t, double> before = std::exchange(ticks, {});
  for (const std::filesystem::path& folder : entries_of(host_path("proc"))) {
    const auto process = static_cast<pid_t>(parse_number(folder.filename().string()).value_or(0));
    const std::string stat = process > 0 ? text_in(folder / "stat") : "";
    const std::vector<std::string> fields = words_of(stat.substr(stat.rfind(')') + 1));
    if (fields.size() <= kUserTime + 1) continue;
    const double now = ticks[process] =
        parse_number(fields[kUserTime]).value_or(0) + parse_number(fields[kUserTime + 1]).value_or(0);
    const double used = now - (before.contains(process) ? before.at(process) : before.empty() ? now : 0);
    if (used > 0) users.emplace_back(identify(process)).share = used;
  }
  return users;
}

}  // namespace

struct Shares::Census {
  std::mutex mutex;
  std::condition_variable changed;
  bool stopping = false;
  bool ended = false;
  bool is_stale = false;
  Holders holders;

  void run(std::vector<std::shared_ptr<Source>> sources) {
    std::map<pid_t, double> ticks;
    for (bool going = true; going;) {
      Holders found;
      std::optional<std::vector<LiveProcess>> on_cpus;
      for (const auto& source : sources) {
        for (const ProcessUse& use : source->processes()) {
          LiveProcess& one = found[source->devices.front().id].emplace_back(identify(use.process));
          one.instance = use.instance;
          one.memory_mib = use.memory_mib;
          one.share = use.busy_percent.value_or(std::max(use.memory_mib, 1.0));
        }
        for (const Device& device : source->devices) {
          if (device.kind == DeviceKind::kCpu && !on_cpus) on_cpus = cpu_users(ticks);
          if (device.kind == DeviceKind::kCpu && on_cpus) found[device.id] = *on_cpus;
        }
      }
      for (auto& entry : found) normalise(entry.second);
      std::unique_lock lock(mutex);
      holders = std::move(found);
      changed.wait_for(lock, std::chrono::seconds(1), [&] { return stopping || is_stale; });
      std::tie(going, is_stale) = std::pair(!stopping, false);
    }
    sources.clear();
    const std::lock_guard lock(mutex);
    ended = true;
    changed.notify_all();
  }
};

Shares::Shares(const Discovery& discovery) : census_(std::make_shared<Census>()) {
  std::thread([census = census_, sources = discovery.sources]() mutable { census->run(std::move(sources)); }).detach();
}

Shares::~Shares() {
  std::unique_lock lock(census_->mutex);
  census_->stopping = true;
  census_->changed.notify_all();
  census_->changed.wait_for(lock, std::chrono::milliseconds(500), [&] { return census_->ended; });
}

void Shares::charge(LiveDevice& live, double joules, double seconds, double now_s) {
  constexpr std::size_t kMostGroups = 2000;
  constexpr double kWorkAboveIdle = 2;  // a context alone adds less
  const bool is_gpu = live.device.kind == DeviceKind::kGpu;
  const bool is_claimed = !live.processes.empty() && live.processes.front().share > 0;
  // Utilisation describes a moment. Power far above idle shows the bursts that it misses.
  const bool has_work = is_gpu ? live.state(Quantity::kUtilization).value_or(is_claimed ? 1 : 0) > 0 ||
                                     (live.idle_w > 0 && joules > kWorkAboveIdle * live.idle_w * seconds)
                               : is_claimed;
  // A count that was taken at rest says nothing of whose work this is.
  if (!std::exchange(live.has_work, has_work) && has_work && is_gpu) {
    census_->is_stale = true;
    census_->changed.notify_all();
  }
  if (live.watts && (!is_gpu || !has_work || live.idle_w > 0))
    live.idle_w = live.idle_w > 0 ? std::min(live.idle_w, *live.watts) : *live.watts;
  if (is_gpu && !has_work && !live.processes.empty()) live.wasted_j += joules;
  const double worked_j = has_work ? std::max(joules - live.idle_w * seconds, 0.0) : 0;
  live.idle_j += joules - worked_j;
  const auto add = [&](GroupTable::key_type key, double share) {
    if (groups.size() >= kMostGroups && !groups.contains(key)) key = {live.device.id, GroupKind::kUnknown, ""};
    groups[key] = {groups[key].joules + worked_j * share, now_s};
  };
  for (const LiveProcess& one : live.processes)
    add({live.device.id, one.group_kind, one.group},
        is_claimed ? one.share : 1 / static_cast<double>(live.processes.size()));
  if (live.processes.empty() && worked_j > 0) add({live.device.id, GroupKind::kUnknown, ""}, 1);
}

const std::vector<LiveDevice>& Shares::update(const std::vector<LiveDevice>& latest) {
  constexpr double kForgetAfterS = 900;
  const std::int64_t now = now_ns();
  const double seconds = static_cast<double>(now - std::exchange(last_ns_, now)) * 1e-9;
  const double now_s = static_cast<double>(now) * 1e-9;
  devices_.resize(latest.size());
  const std::lock_guard lock(census_->mutex);
  for (std::size_t i = 0; i < latest.size(); ++i) {
    const LiveDevice before = std::exchange(devices_[i], latest[i]);
    LiveDevice& live = devices_[i];
    std::tie(live.idle_w, live.idle_j, live.wasted_j, live.has_work) =
        std::tie(before.idle_w, before.idle_j, before.wasted_j, before.has_work);
    live.processes = census_->holders[live.device.id];
    charge(live, live.joules - before.joules, seconds, now_s);
  }
  std::erase_if(groups, [&](const auto& entry) { return now_s - entry.second.last_seen_s > kForgetAfterS; });
  return devices_;
}

}  // namespace truewatt
