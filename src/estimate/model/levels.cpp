#include "estimate/model/levels.hpp"

#include <algorithm>

namespace truewatt {

Levels choose_levels(const Timeline& timeline, Interval range, int most) {
  std::vector<double> seconds(timeline.labels.size(), 0);
  for (std::size_t s = timeline.segment_at(range.start), last = timeline.segment_at(range.end); s <= last; ++s) {
    const Segment& segment = timeline.segments[s];
    seconds[segment.label] += Interval{segment.start, timeline.segment_end(s)}.within(range).length();
  }
  std::vector<int> present;
  for (int label = kRootLabel + 1; label < static_cast<int>(seconds.size()); ++label) {
    if (seconds[label] > 0) present.push_back(label);
  }
  if (static_cast<int>(present.size()) > most) {
    std::ranges::nth_element(present, present.begin() + most, std::greater{},
                             [&](int label) { return seconds[label]; });
    // Among many names that are all rare, levels for a few of them cost much time and change nothing.
    const double least = range.length() / (4.0 * most);
    present.resize(most);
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
  return levels;
}

Levels collapse_levels(const Levels& levels, const std::vector<double>& fitted_w, double scale_w) {
  Levels collapsed{levels.of_label, {0}};
  for (Levels::Use& use : collapsed.of_label) use = {0, use.weight * fitted_w[use.level] / scale_w, use.borrowed};
  return collapsed;
}

}  // namespace truewatt
