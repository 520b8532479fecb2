#pragma once

#include <span>
#include <vector>

#include "core/results/energy.hpp"
#include "estimate/identify/choose_model.hpp"
#include "estimate/request.hpp"

namespace truewatt {

// From a channel's polls to true energy, in five stages with plain data between them:
//
//   clean_polls -> recover_readings -> choose_model -> pass_in_blocks -> budget_of
//
// Start at docs/method.md.

struct ChannelEstimate {
  std::vector<Energy> of_query;  ///< for the timeline's queries
  std::vector<Energy> of_window;
  double peak_w = 0;
  SensorModelEstimate expected;  ///< before the readings were fitted
  ModelChoice model;
  FitSummary summary;
  bool period_contradicted = false;
  double spacing_s = 0;       ///< the usual time between readings
  double stretch = 0;         ///< by which queued work is longer than its marks
  double age_range_s = 0;     ///< by which the age of a reading is unknown
  double alias_period_s = 0;  ///< of a swing that may be aliasing; 0 if there is none

  /// How much later than expected the readings follow the marks.
  [[nodiscard]] double shift_s() const { return model.candidates.front().model.delay_s - expected.model.delay_s; }
  [[nodiscard]] const Energy& operator[](QuerySet::One query) const { return of_window[query.index]; }
  [[nodiscard]] std::span<const Energy> operator[](QuerySet::Many queries) const {
    return std::span(of_window).subspan(queries.first, queries.count);
  }
};

/// The series must hold two polls that can be believed, and a counter must rise between them.
ChannelEstimate estimate_channel(const Series& series, const Timeline& timeline, const ChannelRequest& request);

/// The request's windows once more, with the filters that were found and the delay that was expected.
std::vector<Energy> estimate_unshifted(const Series& series, const Timeline& unmarked, const ChannelRequest& request,
                                       const ChannelEstimate& found);

/// A further pass under the models already found, for steps of a curve. Being apart, it cannot change any figure.
std::vector<Energy> estimate_steps(const Series& series, const Timeline& timeline, ChannelRequest request,
                                   const ChannelEstimate& found, std::span<const Interval> steps);

}  // namespace truewatt
