#include "importers/profiles/owners.hpp"

#include <algorithm>
#include <tuple>

namespace truewatt {
namespace {

constexpr std::size_t kDeepestRanges = 256;

}  // namespace

OwnerSearch::OwnerSearch(ProfileTrace& trace) : trace_(trace) {
  using Range = ProfileTrace::Range;
  std::ranges::sort(trace.launches, {}, &ProfileTrace::Launch::link);
  std::vector<Range>& ranges = trace.ranges;
  std::ranges::stable_sort(ranges, {},
                           [](const Range& one) { return std::tuple(one.thread, one.time.start, -one.time.end); });
  std::vector<int> open;
  std::map<ProfileTrace::Thread, double> annotated_s;
  for (int i = 0; i < std::ssize(ranges); ++i) {
    Range& range = ranges[i];
    while (!open.empty() &&
           (ranges[open.back()].thread != range.thread || ranges[open.back()].time.end <= range.time.start))
      open.pop_back();
    range.parent = open.empty() ? -1 : open.back();
    if (open.size() < kDeepestRanges) open.push_back(i);
    if (range.link != ProfileTrace::kNoLink) by_link_.push_back(i);
    if (trace.kinds[range.name] == RegionKind::kMark) annotated_s[range.thread] += range.time.length();
  }
  std::ranges::sort(by_link_, {}, [&](int i) { return ranges[i].link; });
  for (const auto& [thread, seconds] : annotated_s) {
    ProfileTrace::Thread& main = main_thread_.try_emplace(thread.process, thread).first->second;
    if (seconds > annotated_s.at(main)) main = thread;
  }
}

int OwnerSearch::innermost_at(ProfileTrace::Thread thread, double time) const {
  const auto& ranges = trace_.ranges;
  const auto after = std::ranges::upper_bound(ranges, std::pair(thread, time), {},
                                              [](auto& one) { return std::pair(one.thread, one.time.start); });
  int at = static_cast<int>(after - ranges.begin()) - 1;
  if (at < 0 || ranges[at].thread != thread) return -1;
  while (at >= 0 && ranges[at].time.end < time) at = ranges[at].parent;
  return at;
}

const std::vector<int>& OwnerSearch::ranges_around(const ProfileTrace::Work& work) {
  const auto& ranges = trace_.ranges;
  found_.clear();
  const auto launch = std::ranges::lower_bound(trace_.launches, work.launch, {}, &ProfileTrace::Launch::link);
  const auto linked = std::ranges::lower_bound(by_link_, work.range, {}, [&](int i) { return ranges[i].link; });
  const bool has_launch =
      work.launch != ProfileTrace::kNoLink && launch != trace_.launches.end() && launch->link == work.launch;
  int at = has_launch ? innermost_at(launch->thread, launch->time) : -1;
  double time = has_launch ? launch->time : 0;
  if (at < 0 && linked != by_link_.end() && ranges[*linked].link == work.range)
    std::tie(at, time) = std::pair(*linked, ranges[*linked].time.start);
  for (; at >= 0; at = ranges[at].parent) {
    if (ranges[at].time.end >= time) found_.push_back(at);
  }
  // The backward pass has a thread of its own, for which the annotated one waits.
  if (!found_.empty() && trace_.kinds[ranges[found_.back()].name] == RegionKind::kOperator) {
    const ProfileTrace::Thread thread = ranges[found_.back()].thread;
    const auto main = main_thread_.find(thread.process);
    for (at = main != main_thread_.end() && main->second != thread ? innermost_at(main->second, time) : -1; at >= 0;
         at = ranges[at].parent) {
      if (trace_.kinds[ranges[at].name] == RegionKind::kMark && ranges[at].time.end >= time) found_.push_back(at);
    }
  }
  std::ranges::reverse(found_);
  return found_;
}

}  // namespace truewatt
