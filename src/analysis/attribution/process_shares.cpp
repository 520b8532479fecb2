#include "analysis/attribution/process_shares.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/attribution/sharing_rule.hpp"
#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

struct Headcount {
  Interval time;
  std::vector<const ProcessActivity*> users;

  /// Of a count that the window cuts, the work that was counted may all lie inside, or all outside.
  [[nodiscard]] Portion widened(Portion portion) const {
    const double kept = time.length() / users.front()->time.length();
    return {portion.share, std::clamp(1 - (1 - portion.least) / kept, 0.0, portion.share),
            std::min(portion.most / kept, 1.0)};
  }

  [[nodiscard]] UseTally tally(double work_w) const {
    UseTally tally{time.length(), work_w, {}};
    for (const ProcessActivity* one : users) tally.claims.push_back({one->process, one->busy, one->memory_mib});
    return tally;
  }
};

/// They cover the window. Where none was taken, it has no users.
std::vector<Headcount> counts_in(const Measurement& measurement, const std::string& device, Interval window) {
  std::map<double, std::vector<const ProcessActivity*>> by_end;
  for (const ProcessActivity& one : measurement.processes) {
    if (one.device == device && one.time.within(window).length() > 0) by_end[one.time.end].push_back(&one);
  }
  std::vector<Headcount> counts;
  double reached = window.start;
  const auto add = [&](double end, std::vector<const ProcessActivity*> users) {
    if (end > reached) counts.push_back({{std::exchange(reached, end), end}, std::move(users)});
  };
  for (auto& [end, users] : by_end) {
    add(users.front()->time.start, {});
    add(std::min(end, window.end), std::move(users));
  }
  if (!counts.empty()) add(window.end, {});
  return counts;
}

/// The least power seen at rest. That before a command counts only if nobody was at work then.
std::optional<double> idle_of(const Measurement& measurement, const DeviceResult& device,
                              std::span<const Headcount> counts, std::span<const Energy> energies) {
  const DeviceKind kind = device.device.kind;
  const auto was_quiet = [&](const Headcount& count) { return count.users.empty() || count.tally(0).is_at_rest(kind); };
  constexpr double kJustBeforeS = 0.05;
  if (device.above_idle &&
      std::ranges::all_of(counts_in(measurement, device.device.id, {-kForever, -kJustBeforeS}), was_quiet))
    return device.above_idle->idle_w;
  std::optional<double> least;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (!counts[i].users.empty() && was_quiet(counts[i]) && energies[i].resolved())
      least = std::min(least.value_or(kForever), energies[i].best_j() / counts[i].time.length());
  }
  return least;
}

/// A sum of portions of stretches.
struct ShareAccount {
  double joules = 0;
  double least_j = 0;
  double most_j = 0;
  double variance = 0;  ///< from how the device's energy is spread over its stretches

  void add(Portion portion, double work_j, double doubt_j) {
    joules += portion.share * work_j;
    least_j += portion.least * work_j;
    most_j += portion.most * work_j;
    variance += square(portion.share * doubt_j);
  }

  [[nodiscard]] Energy as_part_of(const Energy& whole) const {
    Energy part = whole.scaled(whole.joules > 0 ? joules / whole.joules : 0);
    part.budget.add(ErrorSource::kPosterior, std::sqrt(variance));
    part.budget.add(ErrorSource::kOtherUsers, {joules - least_j, most_j - joules});
    part.ceiling_j = whole.high_j();
    return part;
  }
};

/// A group can have had neither more than its members' most, nor less than the rest leave it.
Portion portion_of(Whose owner, const Headcount& count, std::span<const Portion> portions) {
  Portion own;
  Portion rest;
  double unknown = 0;
  for (std::size_t i = 0; i < portions.size(); ++i) {
    Portion& sum = count.users[i]->owner == owner ? own : rest;
    sum = {sum.share + portions[i].share, sum.least + portions[i].least, sum.most + portions[i].most};
    if (count.users[i]->owner == Whose::kUnknown && owner != Whose::kUnknown) unknown += portions[i].most;
  }
  return {own.share, std::min(std::max(own.least, 1 - rest.most), own.share),
          std::max(std::min(std::min(own.most, 1 - rest.least) + unknown, 1.0), own.share)};
}

void share_device(const Measurement& measurement, const DeviceResult& device, const Energy& whole, Interval window,
                  std::vector<Energy> energies, Sharing& sharing) {
  std::vector<Headcount> counts = counts_in(measurement, device.device.id, window);
  if (counts.empty() || energies.size() != counts.size()) {
    counts = {{window, {}}};
    energies = {Energy{whole.joules}};
  }
  const std::optional<double> idle_w = idle_of(measurement, device, counts, energies);
  sharing.is_idle_known = sharing.is_idle_known && idle_w;
  double sum_j = 0;
  for (const Energy& energy : energies) sum_j += energy.best_j();
  const double scale = sum_j > 0 ? whole.best_j() / sum_j : 0;
  std::vector<UseTally> tallies;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double mean_w = scale * energies[i].best_j() / counts[i].time.length();
    tallies.push_back(counts[i].tally(std::max(mean_w - idle_w.value_or(0), 0.0)));
  }

  const bool tells_users = device.device.kind == DeviceKind::kCpu || device.device.identity.nvml_index;
  std::map<Whose, ShareAccount> of_owner;
  std::map<int, std::pair<const ProcessActivity*, ShareAccount>> of_process;
  double idle_j = whole.best_j();
  for (std::size_t first = 0; first < tallies.size(); first += SharingRule::kStretchesPerFit) {
    const std::size_t end = std::min(first + SharingRule::kStretchesPerFit, tallies.size());
    const SharingRule rule(device.device, idle_w.value_or(0),
                           std::span(tallies).first(end).last(std::min(end, SharingRule::kStretchesPerFit)));
    for (std::size_t i = first; i < end; ++i) {
      const double work_j = tallies[i].work_w * tallies[i].seconds;
      const double doubt_j = energies[i].max_deviation_j();
      idle_j -= work_j;
      // A recording has counts only of the times at which a device was shared, if it tells of its users at all.
      if (counts[i].users.empty())
        of_owner[measurement.command ? Whose::kOwn : Whose::kUnknown].add({1, tells_users ? 1.0 : 0, 1}, work_j,
                                                                          doubt_j);
      if (counts[i].users.empty() && !tells_users) of_owner[Whose::kOther].add({0, 0, 1}, work_j, 0);
      std::vector<Portion> portions = rule.split(tallies[i]);
      for (Portion& portion : portions) portion = counts[i].widened(portion);
      for (std::size_t user = 0; user < portions.size(); ++user) {
        auto& [who, account] = of_process[counts[i].users[user]->process];
        who = counts[i].users[user];
        account.add(portions[user], work_j, doubt_j);
      }
      for (const Whose owner : {Whose::kOwn, Whose::kOther, Whose::kUnknown}) {
        if (!portions.empty()) of_owner[owner].add(portion_of(owner, counts[i], portions), work_j, doubt_j);
      }
    }
  }
  sharing.own += of_owner[Whose::kOwn].as_part_of(whole);
  sharing.others += of_owner[Whose::kOther].as_part_of(whole);
  sharing.unattributed += of_owner[Whose::kUnknown].as_part_of(whole);
  if (idle_w) sharing.idle += ShareAccount{idle_j, idle_j, idle_j}.as_part_of(whole);
  for (const auto& [process, entry] : of_process) {
    // The command's processes are listed only for the time that they shared, which would mislead.
    if (entry.first->owner != Whose::kOwn)
      sharing.processes.push_back(
          {device.device.id, process, entry.first->name, entry.first->owner, entry.second.as_part_of(whole)});
  }
}

}  // namespace

std::vector<Interval> process_stretches(const Measurement& measurement, const std::string& device, Interval window) {
  std::vector<Interval> stretches;
  for (const Headcount& count : counts_in(measurement, device, window)) stretches.push_back(count.time);
  return stretches;
}

void add_sharing(const Measurement& measurement, std::span<const std::vector<Energy>> of_stretches, Result& result) {
  // Of a device's energy. On a CPU, some other program always runs.
  constexpr double kWorthTellingOfGpu = 0.01;
  constexpr double kWorthTellingOfCpu = 0.05;
  if (measurement.processes.empty() || !result.total.energy) return;
  Sharing sharing;
  double measured_j = 0;
  bool is_shared = false;
  for (std::size_t i = 0; i < result.devices.size(); ++i) {
    const DeviceResult& device = result.devices[i];
    if (!device.in_total || !device.usage.energy) continue;
    const auto not_own_j = [&] { return sharing.others.joules + sharing.unattributed.joules; };
    const double before_j = not_own_j();
    share_device(measurement, device, *device.usage.energy, result.window, of_stretches[i], sharing);
    measured_j += device.usage.energy->joules;
    const double least_share = device.device.kind == DeviceKind::kGpu ? kWorthTellingOfGpu : kWorthTellingOfCpu;
    const bool is_told = !of_stretches[i].empty() && not_own_j() - before_j > least_share * device.usage.energy->joules;
    is_shared = is_shared || is_told;
    const auto is_about_it = [&](const Warning& warning) {
      return warning.code == WarningCode::kSharedDevice && warning.subject == device.device.id;
    };
    if (!is_told || !measurement.command) continue;
    std::erase_if(result.warnings, is_about_it);
    result.warnings.push_back(
        {WarningCode::kSharedDevice, device.device.id,
         "processes that the command did not start used it too, and the total includes their energy",
         "if they work for the command, as a container or a server does, use the total; else its own share is an "
         "estimate"});
  }
  if (!is_shared || measured_j <= 0) return;
  const double scale = result.total.energy->joules / measured_j;
  for (Energy* part : {&sharing.own, &sharing.others, &sharing.unattributed, &sharing.idle}) {
    *part = part->scaled(scale);
    part->ceiling_j = result.total.energy->high_j();
  }
  for (ProcessShare& one : sharing.processes) one.energy = one.energy.scaled(scale);
  std::ranges::sort(sharing.processes, std::greater{}, [](const ProcessShare& one) { return one.energy.joules; });
  result.sharing = std::move(sharing);
}

}  // namespace truewatt
