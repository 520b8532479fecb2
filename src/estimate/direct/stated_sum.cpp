#include "estimate/direct/stated_sum.hpp"

#include <algorithm>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// Of the energy up to a moment within a run, which may have been used early or late.
double variance_within_step(const Samples& counter, double time) {
  const auto after = std::ranges::upper_bound(counter, time, {}, &Sample::time);
  if (after == counter.begin() || after == counter.end()) return 0;
  const Sample& before = *(after - 1);
  const double share = (time - before.time) / (after->time - before.time);
  return square((after->value - before.value) * std::min(share, 1 - share) / kZ95);
}

}  // namespace

Estimates stated_sum(const Samples& counter, Steps steps, const Timeline& timeline, const BlockQueries& queries,
                     NaiveIntegral& raw) {
  Estimates out{std::vector<Estimate>(queries.count)};
  if (queries.edges.empty()) return out;
  NaiveIntegral stated(counter, true);
  // The part that went to other regions running side by side, up to `now`.
  double others_j = 0;
  double others_raw_j = 0;
  double now = queries.edges.front().time;
  for (const Edge& edge : queries.edges) {
    while (now < edge.time) {
      const std::size_t segment = timeline.segment_at(now);
      const double start = std::exchange(now, std::min(timeline.segment_end(segment), edge.time));
      const double share = 1 - 1.0 / std::max(timeline.segments[segment].side_by_side, 1);
      others_j -= share * (stated.until(start) - stated.until(now));
      others_raw_j -= share * (raw.until(start) - raw.until(now));
    }
    Estimate& estimate = out.of_query[edge.query];
    estimate.joules += edge.sign * (stated.until(now) - (edge.shared ? others_j : 0));
    estimate.raw_j += edge.sign * (raw.until(now) - (edge.shared ? others_raw_j : 0));
    if (steps == Steps::kSummed) estimate.variance += variance_within_step(counter, now);
  }
  for (std::size_t i = 1; i < counter.size(); ++i) {
    const Interval step{counter[i - 1].time, counter[i].time};
    if (queries.peak_range.contains(step.middle()))
      out.peak_w = std::max(out.peak_w, (counter[i].value - counter[i - 1].value) / step.length());
  }
  return out;
}

}  // namespace truewatt
