#include "analysis/attribution/nesting.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace truewatt {
namespace {

std::vector<Region> parents_first(const Regions& regions, const Result& result) {
  std::vector<Region> sorted;
  std::ranges::copy_if(regions.all, std::back_inserter(sorted), [&](const Region& region) {
    return region.name < std::ssize(result.regions) && region.time.end >= result.window.start &&
           region.time.start <= result.window.end;
  });
  std::ranges::stable_sort(sorted, {}, [](const Region& r) { return std::tuple(r.rank, r.time.start, -r.time.end); });
  return sorted;
}

struct OpenTrack {
  std::size_t number;
  std::vector<double> ends;

  bool takes(Interval time) {
    while (!ends.empty() && ends.back() <= time.start) ends.pop_back();
    return ends.empty() || ends.back() >= time.end;
  }
};

}  // namespace

std::vector<RegionTrack> tracks_of(const Measurement& measurement, const Result& result) {
  std::vector<RegionTrack> tracks;
  std::map<std::pair<int, int>, std::vector<OpenTrack>> by_place;
  for (const Region& region : parents_first(measurement.regions, result)) {
    std::vector<OpenTrack>& own = by_place[{region.rank, std::max(region.device, kEveryDevice)}];
    std::size_t fitting = 0;
    while (fitting < own.size() && !own[fitting].takes(region.time)) ++fitting;
    if (fitting == own.size()) {
      std::string label = region.rank >= 0 ? fmt::format("rank {}", region.rank) : "regions";
      if (region.device >= 0) label += " on " + measurement.devices[region.device].id;
      own.push_back({tracks.size()});
      tracks.push_back({fitting == 0 ? label : fmt::format("{} ({})", label, fitting + 1)});
    }
    OpenTrack& track = own[fitting];
    tracks[track.number].spans.push_back({region.time, region.name, static_cast<int>(track.ends.size())});
    track.ends.push_back(region.time.end);
  }
  return tracks;
}

Stacks stacks_of(const Regions& regions, const Result& result) {
  constexpr int kDeepest = 200;
  struct Frame {
    int parent = -1;
    int name = -1;
    int depth = 0;
    double self_s = 0;
  };
  std::vector<Frame> frames(1);
  std::map<std::pair<int, int>, int> frame_of;
  std::vector<std::pair<Region, int>> open;
  for (const Region& region : parents_first(regions, result)) {
    if (!open.empty() && open.back().first.rank != region.rank) open.clear();
    const auto shares_device = [&](const auto& other) {
      return region.device < 0 || other.first.device < 0 || other.first.device == region.device;
    };
    const auto closest = std::find_if(open.rbegin(), open.rend(), [&](auto& other) {
      return other.first.time.end >= region.time.end && shares_device(other);
    });
    const int parent = closest == open.rend() ? 0 : closest->second;
    std::vector<int> path{region.name};
    for (int at = region.owner; at != kNoOwner; at = regions.owners[at].outer) path.push_back(regions.owners[at].name);
    int own = parent;
    for (auto name = path.rbegin(); name != path.rend(); ++name) {
      if (frames[own].name == *name) continue;
      const int under = frames[own].depth < kDeepest ? own : frames[own].parent;
      own = frame_of.try_emplace({under, *name}, static_cast<int>(frames.size())).first->second;
      if (own == std::ssize(frames)) frames.push_back({under, *name, frames[under].depth + 1});
    }
    frames[parent].self_s -= region.time.length();
    frames[own].self_s += region.time.length();
    if (region.timing == Timing::kDevice) continue;  // what the host does meanwhile is no part of a kernel
    open.erase(std::remove_if(closest.base(), open.end(), shares_device), open.end());
    open.emplace_back(region, own);
  }
  // Children on several threads can outlast their parent's own time.
  const auto weight = [](const Frame& frame) { return std::max(frame.self_s, 1e-12); };
  std::vector<double> weight_of_name(result.regions.size());
  for (const Frame& frame : std::span(frames).subspan(1)) weight_of_name[frame.name] += weight(frame);
  Stacks stacks{{{}, result.outside_regions.value_or(result.total.energy.value_or(Energy{})).best_j()}};
  for (const Frame& frame : std::span(frames).subspan(1)) {
    std::vector<std::string> path;
    for (const Frame* at = &frame; at->name >= 0; at = &frames[at->parent]) path.push_back(regions.names[at->name]);
    std::ranges::reverse(path);
    stacks[std::move(path)] = result.regions[frame.name].self.best_j() * weight(frame) / weight_of_name[frame.name];
  }
  return stacks;
}

}  // namespace truewatt
