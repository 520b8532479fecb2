#pragma once

#include <span>
#include <vector>

#include "core/data/power_curve.hpp"
#include "estimate/options.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// Stretches of time whose energy is wanted. Each addition gives the handle under which its answer is found.
class QuerySet {
 public:
  struct One {
    std::size_t index = 0;
  };
  struct Many {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  One add(Interval window) { return {add(std::span(&window, 1)).first}; }
  Many add(std::span<const Interval> more) {
    windows_.insert(windows_.end(), more.begin(), more.end());
    return {windows_.size() - more.size(), more.size()};
  }
  [[nodiscard]] std::span<Interval> operator[](Many queries) {
    return std::span(windows_).subspan(queries.first, queries.count);
  }
  [[nodiscard]] Interval operator[](One query) const { return windows_[query.index]; }
  [[nodiscard]] const std::vector<Interval>& windows() const { return windows_; }

 private:
  std::vector<Interval> windows_;
};

struct ChannelRequest {
  PollRules rules;
  ModelPrior prior;
  QuerySet queries;            ///< besides the timeline's
  QuerySet::Many occurrences;  ///< those of them that are marks
  Interval peak_range;
  Interval seen = kAllTime;            ///< nothing is counted outside it
  std::vector<Interval> silences;      ///< nor within these, which are in order
  PowerCurve missed;                   ///< power that the sensor may have failed to count
  const Series* as_written = nullptr;  ///< power for the plain sum, if that is not of the series itself
  bool is_unbroken_log = false;        ///< it has no command, no regions and no gaps
  MarkTiming marks = MarkTiming::kPrompt;
  Effort effort = Effort::kFull;
};

}  // namespace truewatt
