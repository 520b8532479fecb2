#pragma once

#include <vector>

#include "analysis/options.hpp"
#include "core/data/measurement.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/request.hpp"

namespace truewatt {

struct DeviceQuery {
  const Measurement& measurement;
  const Device& device;
  const Timeline& timeline;
  Interval window;
  std::vector<Interval> occurrences;
  const AnalysisOptions& options;

  [[nodiscard]] bool has_regions() const { return !measurement.regions.all.empty(); }
  [[nodiscard]] bool has_host_marks() const {
    return timeline.has(Timing::kHost) && device.kind == DeviceKind::kGpu && !measurement.simulated;
  }
  /// A shift fitted to marks made on the host would move the others too, so it needs all marks to be such.
  [[nodiscard]] MarkTiming mark_timing() const {
    return has_host_marks() && !timeline.has(Timing::kDevice) && !timeline.has(Timing::kSynced) ? MarkTiming::kQueued
                                                                                                : MarkTiming::kPrompt;
  }
};

/// The stretches that each channel of a device is asked about, and that do not move with the marks.
struct DeviceWindows {
  QuerySet queries;
  QuerySet::One total;  ///< as much of the query's window as any channel speaks for
  QuerySet::One idle;   ///< before a command
  QuerySet::One lead;   ///< from the end of `idle` to the command
  QuerySet::One after;
  QuerySet::Many for_counter;
  QuerySet::Many activity;
  bool is_partial = false;  ///< `total` is less than the query's window
};

}  // namespace truewatt
