#include "live/shares.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

constexpr const char* kUnattributed = "unattributed";

LiveProcess identify(pid_t process) {
  const std::filesystem::path folder = host_path("proc") / std::to_string(process);
  LiveProcess found{process, text_in(folder / "comm"), GroupKind::kUnknown, kUnattributed};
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

}  // namespace

Shares::Shares(const Discovery& discovery)
    : census_(discovery, cpu_times_of_all, [this](const CensusCount& count) {
        Headcounts found;
        for (const auto& [device, users] : count.users) {
          Users& of_device = found[device];
          for (const ProcessUse& use : users) {
            LiveProcess& one = of_device.processes.emplace_back(identify(use.process));
            one.instance = use.instance;
            one.memory_mib = use.memory_mib;
            of_device.claims.push_back({use.process,
                                        use.busy_percent ? std::optional(*use.busy_percent / 100) : std::nullopt,
                                        use.memory_mib});
          }
        }
        const std::lock_guard lock(mutex_);
        fresh_ = std::move(found);
      }) {}

GroupEnergy& Shares::account(const std::string& device, const LiveProcess& process, double now_s) {
  constexpr std::size_t kMostGroups = 2000;
  GroupTable::key_type key{device, process.group_kind, process.group};
  if (groups.size() >= kMostGroups && !groups.contains(key)) key = {device, GroupKind::kUnknown, kUnattributed};
  GroupEnergy& energy = groups[key];
  energy.last_seen_s = now_s;
  return energy;
}

void Shares::settle(LiveDevice& live, Ledger& ledger, Users users, double now_s) {
  const double work_j = std::exchange(ledger.work_j, 0);
  const double seconds = std::exchange(ledger.seconds, 0);
  if (ledger.recent.size() >= SharingRule::kStretchesPerFit) ledger.recent.erase(ledger.recent.begin());
  ledger.recent.push_back({seconds, seconds > 0 ? work_j / seconds : 0, std::move(users.claims)});
  const std::vector<Portion> portions =
      SharingRule(live.device, live.idle_w, ledger.recent).split(ledger.recent.back());
  live.processes = std::move(users.processes);
  for (std::size_t i = 0; i < portions.size(); ++i) {
    live.processes[i].share = portions[i].share;
    GroupEnergy& energy = account(live.device.id, live.processes[i], now_s);
    energy.least_j += portions[i].least * work_j;
    energy.most_j += portions[i].most * (work_j + (ledger.has_rested ? 0 : live.idle_w * seconds));
  }
  std::ranges::stable_sort(live.processes, std::greater{}, &LiveProcess::share);
}

void Shares::charge(LiveDevice& live, Ledger& ledger, double joules, double seconds, double now_s) {
  constexpr double kWorkAboveIdle = 2;  // a context alone adds less
  const bool is_gpu = live.device.kind == DeviceKind::kGpu;
  const bool is_counted = !ledger.recent.empty() && ledger.recent.back().seconds > 0;
  const bool is_claimed = is_counted && !ledger.recent.back().is_at_rest(live.device.kind);
  // Utilisation describes a moment. Power far above idle shows the bursts that it misses.
  const bool has_work = live.state(Quantity::kUtilization).value_or(is_claimed || !is_counted ? 1 : 0) > 0 ||
                        (live.idle_w > 0 && joules > kWorkAboveIdle * live.idle_w * seconds);
  // A count that was taken at rest says nothing of whose work this is.
  if (!std::exchange(live.has_work, has_work) && has_work && is_gpu) census_.hurry();
  ledger.has_rested = ledger.has_rested || !has_work;
  // A server's CPU may never come to rest.
  if (live.watts && (!is_gpu || !has_work || live.idle_w > 0))
    live.idle_w = live.idle_w > 0 ? std::min(live.idle_w, *live.watts) : *live.watts;
  if (is_gpu && !has_work && !live.processes.empty()) live.wasted_j += joules;
  const double work_j =
      (is_gpu ? has_work : !live.processes.empty()) ? std::max(joules - live.idle_w * seconds, 0.0) : 0;
  live.idle_j += joules - work_j;
  ledger.work_j += work_j;
  ledger.seconds += seconds;
  // The counters must add up at any moment, so they cannot wait for the next count.
  for (const LiveProcess& one : live.processes) account(live.device.id, one, now_s).joules += work_j * one.share;
  if (live.processes.empty() && work_j > 0) account(live.device.id, {.group = kUnattributed}, now_s).joules += work_j;
}

const std::vector<LiveDevice>& Shares::update(const std::vector<LiveDevice>& latest) {
  constexpr double kForgetAfterS = 900;
  const std::int64_t now = now_ns();
  const double seconds = static_cast<double>(now - std::exchange(last_ns_, now)) * 1e-9;
  const double now_s = static_cast<double>(now) * 1e-9;
  devices_.resize(latest.size());
  ledgers_.resize(latest.size());
  std::optional<Headcounts> counts;
  {
    const std::lock_guard lock(mutex_);
    counts.swap(fresh_);
  }
  for (std::size_t i = 0; i < latest.size(); ++i) {
    LiveDevice before = std::exchange(devices_[i], latest[i]);
    LiveDevice& live = devices_[i];
    std::tie(live.idle_w, live.idle_j, live.wasted_j, live.has_work) =
        std::tie(before.idle_w, before.idle_j, before.wasted_j, before.has_work);
    live.processes = std::move(before.processes);
    if (counts) settle(live, ledgers_[i], std::move((*counts)[live.device.id]), now_s);
    charge(live, ledgers_[i], live.joules - before.joules, seconds, now_s);
  }
  std::erase_if(groups, [&](const auto& entry) { return now_s - entry.second.last_seen_s > kForgetAfterS; });
  return devices_;
}

}  // namespace truewatt
