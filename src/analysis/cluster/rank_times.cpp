#include "analysis/cluster/rank_times.hpp"
#include <algorithm>
#include <span>
#include "analysis/measurement_analysis.hpp"

namespace truewatt {
namespace {

using TimeSet = std::vector<Interval>;

/// In order, and with none that is empty or meets another.
TimeSet as_union(TimeSet times) {
  std::ranges::sort(times, {}, &Interval::start);
  TimeSet merged;
  for (const Interval& time : times) {
    if (!merged.empty() && time.start <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, time.end);
    } else if (time.length() > 0) {
      merged.push_back(time);
    }
  }
  return merged;
}

/// Both are unions.
TimeSet set_less(const TimeSet& times, const TimeSet& holes) {
  TimeSet left;
  auto first = holes.begin();
  for (Interval time : times) {
    while (first != holes.end() && first->end <= time.start) ++first;
    for (auto hole = first; hole != holes.end() && hole->start < time.end; ++hole) {
      if (hole->start > time.start) left.push_back({time.start, hole->start});
      time.start = hole->end;
    }
    if (time.length() > 0) left.push_back(time);
  }
  return left;
}

double seconds_of_set(const TimeSet& times) {
  double sum = 0;
  for (const Interval& time : times) sum += time.length();
  return sum;
}

struct RankCourse {
  TimeSet waiting;
  TimeSet working;
  Timing timing = Timing::kGiven;  ///< of its waiting
};

RankCourse follow_rank(const Regions& regions, const RankPart& part, const std::vector<bool>& is_waiting,
                       Interval window, RankResult& rank) {
  const Interval time = part.time.within(window);
  std::map<int, TimeSet> by_name;
  RankCourse course;
  for (const Region& region : std::span(regions.all).subspan(part.first_region, part.regions)) {
    by_name[region.name].push_back(region.time.within(time));
    if (!is_waiting[region.name]) continue;
    course.waiting.push_back(region.time.within(time));
    course.timing = std::max(course.timing, region.timing);
  }
  for (auto& [name, times] : by_name) rank.regions.push_back({name, seconds_of_set(as_union(std::move(times)))});
  const bool marks_waiting = !course.waiting.empty();
  course.waiting = as_union(std::move(course.waiting));
  course.working = set_less({time}, course.waiting);
  rank.working_s = seconds_of_set(course.working);
  if (marks_waiting) rank.waiting_s = seconds_of_set(course.waiting);
  return course;
}

/// For each device in the total, the ranks that can use it.
std::vector<std::vector<std::size_t>> users_of_devices(const std::vector<RankPart>& parts, const Result& result) {
  std::vector<std::vector<std::size_t>> users(result.devices.size());
  for (std::size_t device = 0; device < users.size(); ++device) {
    for (std::size_t rank = 0; rank < parts.size() && result.devices[device].in_total; ++rank) {
      if (!parts[rank].unseen[device]) users[device].push_back(rank);
    }
  }
  return users;
}

std::optional<Energy> energy_of_own_gpus(std::size_t rank, const std::vector<std::vector<std::size_t>>& users,
                                         const Result& result) {
  std::optional<Energy> sum;
  for (std::size_t i = 0; i < users.size(); ++i) {
    const DeviceResult& device = result.devices[i];
    if (device.device.kind != DeviceKind::kGpu || std::ranges::count(users[i], rank) == 0) continue;
    if (users[i].size() > 1 || !device.usage.energy) return std::nullopt;
    sum = sum.value_or(Energy{}) += device.usage.energy->scaled(result.scaling.factor());
  }
  return sum;
}

/// While some of a device's ranks wait and none works.
void mark_standstill(int device, int name, const std::vector<std::size_t>& users,
                     const std::vector<RankCourse>& courses, Regions& regions) {
  RankCourse any;
  for (const std::size_t rank : users) {
    std::ranges::copy(courses[rank].waiting, std::back_inserter(any.waiting));
    std::ranges::copy(courses[rank].working, std::back_inserter(any.working));
    any.timing = std::max(any.timing, courses[rank].timing);
  }
  for (const Interval& time : set_less(as_union(std::move(any.waiting)), as_union(std::move(any.working))))
    regions.all.push_back({time, name, device, any.timing});
}

}  // namespace

void add_rank_times(Measurement measurement, const std::vector<RankPart>& parts, const Result& result,
                    const AnalysisOptions& options, NodeResult& node) {
  Regions& regions = measurement.regions;
  std::vector<bool> is_waiting(regions.names.size());
  for (int name = 0; name < regions.names.size(); ++name)
    is_waiting[name] =
        regions.names[name].starts_with("MPI_") || std::ranges::count(options.waiting, regions.names[name]) > 0;
  const auto users = users_of_devices(parts, result);
  std::vector<RankCourse> courses;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    RankResult& rank = node.ranks[i];
    courses.push_back(follow_rank(regions, parts[i], is_waiting, result.window, rank));
    rank.own_gpus = energy_of_own_gpus(i, users, result);
    if (rank.waiting_s && result.total.energy) rank.waiting = node.waiting = Energy{};
  }
  if (!node.waiting) return;

  // A region covers the time in which any rank is in it, so a standstill takes a query of its own.
  const std::size_t marked = regions.all.size();
  const int standstill = regions.names.intern(std::string(1, '\0'));  // which no mark can be named
  for (std::size_t device = 0; device < users.size(); ++device)
    mark_standstill(static_cast<int>(device), standstill, users[device], courses, regions);
  if (regions.all.size() == marked) return;
  const Result again = analyze_measurement(measurement, {.from = options.from,
                                                         .to = options.to,
                                                         .selection = options.selection,
                                                         .one_thread = options.one_thread,
                                                         .effort = options.effort});
  const RegionResult& found = again.regions.at(standstill);
  node.waiting = found.energy;
  for (const auto& [device, energy] : found.by_device) {
    const auto waits = [&](std::size_t rank) { return node.ranks[rank].waiting.has_value(); };
    const double share = result.scaling.factor() / static_cast<double>(std::ranges::count_if(users[device], waits));
    for (const std::size_t rank : users[device]) {
      if (std::optional<Energy>& own = node.ranks[rank].waiting) *own += energy.scaled(share);
    }
  }
}

}  // namespace truewatt
