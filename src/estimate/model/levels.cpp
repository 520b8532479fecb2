#include "estimate/model/levels.hpp"

#include <algorithm>
#include <span>

namespace truewatt {

Levels choose_levels(const Timeline& timeline, Interval range, double scale_w) {
  constexpr int kMost = kEstimator.costs.most_levels;
  std::vector<double> seconds(timeline.labels.size(), 0);
  for (std::size_t s = timeline.segment_at(range.start), last = timeline.segment_at(range.end); s <= last; ++s) {
    const Segment& segment = timeline.segments[s];
    seconds[segment.label] += Interval{segment.start, timeline.segment_end(s)}.within(range).length();
  }
  // A region has a level even if its children fill it, so that they can lean on it.
  for (std::size_t label = seconds.size() - 1; label > kRootLabel; --label)
    seconds[timeline.labels[label].parent] += seconds[label];
  std::vector<int> present;
  for (int label = kRootLabel + 1; label < static_cast<int>(seconds.size()); ++label) {
    if (seconds[label] > 0) present.push_back(label);
  }
  if (static_cast<int>(present.size()) > kMost) {
    std::ranges::nth_element(present, present.begin() + kMost, std::greater{},
                             [&](int label) { return seconds[label]; });
    // Among many names that are all rare, levels for a few of them cost much time and change nothing.
    const double least = range.length() / (4.0 * kMost);
    present.resize(kMost);
    std::erase_if(present, [&](int label) { return seconds[label] < least && timeline.labels[label].busy; });
  }
  std::vector<bool> chosen(seconds.size(), false);
  for (const int label : present) chosen[label] = true;

  Levels levels{std::vector<Levels::Use>(seconds.size()), {0}};
  for (std::size_t label = kRootLabel + 1; label < seconds.size(); ++label) {
    const int inherited = levels.of_label[timeline.labels[label].parent].level;
    if (chosen[label]) {
      levels.of_label[label] = {levels.count()};
      levels.parent.push_back(inherited);
    } else {
      levels.of_label[label] = {inherited, 1, true};
    }
  }
  for (const int parent : levels.parent)
    levels.sd_w.push_back(scale_w * (parent == 0 ? kEstimator.priors.level_sd : kEstimator.priors.nested_level_sd));
  // Power before and after the work says nothing of its parts, nor they of it.
  for (const int label : {kRootLabel, kBeforeLabel, kAfterLabel}) {
    if (label < std::ssize(seconds))
      levels.sd_w[levels.of_label[label].level] = scale_w * kEstimator.priors.free_level_sd;
  }
  return levels;
}

Levels collapse_levels(const Levels& levels, const std::vector<double>& fitted_w, double scale_w) {
  Levels collapsed{levels.of_label, {0}, {levels.sd_w[0]}};
  for (Levels::Use& use : collapsed.of_label) use = {0, use.weight * fitted_w[use.level] / scale_w, use.borrowed};
  return collapsed;
}

Levels outermost_levels(const Levels& levels) {
  std::vector<int> depth(levels.count(), 0);
  for (int level = 1; level < levels.count(); ++level) depth[level] = depth[levels.parent[level]] + 1;
  const auto uses = std::span(levels.of_label).subspan(kAfterLabel + 1);
  const auto regions_at = [&](int at) {
    return std::ranges::count_if(uses, [&](const Levels::Use& use) { return !use.borrowed && depth[use.level] == at; });
  };
  int deepest = 1;
  while (regions_at(deepest) == 1) ++deepest;

  Levels outer{levels.of_label};
  std::vector<int> number(levels.count(), 0);
  for (int level = 0; level < levels.count(); ++level) {
    number[level] = depth[level] > deepest ? number[levels.parent[level]] : outer.count();
    if (depth[level] > deepest) continue;
    outer.parent.push_back(number[levels.parent[level]]);
    outer.sd_w.push_back(levels.sd_w[level]);
  }
  for (Levels::Use& use : outer.of_label) use.level = number[use.level];
  return outer;
}

}  // namespace truewatt
