#pragma once

#include <optional>
#include <vector>

#include "core/data/measurement.hpp"
#include "core/results/result.hpp"
#include "estimate/channel_estimate.hpp"
#include "estimate/sampling/health.hpp"

namespace truewatt {

/// One energy or power channel, and all that has been found out about it.
struct ChannelStudy {
  ChannelStudy(const Measurement& measurement, const Device& device, const Track& track);

  [[nodiscard]] bool is_counter() const { return rules.counter; }
  [[nodiscard]] bool rises_too_fast() const { return health.usual_w > rules.range.max_w; }
  [[nodiscard]] bool is_usable() const { return health.polls >= 2 && health.any_nonzero && !rises_too_fast(); }
  /// The part of `window` that its polls speak for.
  [[nodiscard]] Interval covered(Interval window) const;
  [[nodiscard]] double silent_s(Interval window) const;
  /// The share of time that its readings do not see.
  [[nodiscard]] double unobserved_fraction() const;
  [[nodiscard]] bool is_part_time() const { return unobserved_fraction() >= kEstimator.thresholds.part_time; }

  const Track* track;
  double off_s;  ///< for which a node is taken to have been switched off
  PollRules rules;
  PollHealth health;
  bool stuck = false;
  std::vector<Interval> silences;  ///< in which its logger was off, and nothing is counted
  std::optional<ChannelEstimate> estimate;
  ChannelResult result;
};

/// Warnings about the channel's polls, and if it `matters` to the figures shown, about its model.
void warn_about_channel(const ChannelStudy& study, bool matters, bool has_whole_view, std::vector<Warning>& warnings);

}  // namespace truewatt
