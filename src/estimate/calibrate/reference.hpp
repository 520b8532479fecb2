#pragma once

#include <optional>
#include <span>

#include "core/data/power_curve.hpp"
#include "core/data/region.hpp"
#include "core/data/series.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {

/// Another instrument's view of the same power, taken as the truth.
struct Reference {
  PowerCurve curve;
  Interval span;
};

/// Each sample stands for the time nearest to it, and a counter's step for the time that it spans.
Reference reference_from(std::span<const Sample> samples, bool counter, double shift_s);

/// What to add to the meter's times so that its power rises where the regions start.
double align_to_regions(const Reference& meter, std::span<const Region> regions);

struct ReferenceFit {
  SensorModel model;
  double residual_rms_w = 0;
  double gain_sd = 0;
  double width_sd = 0;
  double delay_sd_s = 0;
};

/// Least squares of delay, width, gain and offset, from `start`. The delay is searched within `reach_s` of it.
/// Nothing if the two hardly overlap, or the power does not vary.
std::optional<ReferenceFit> fit_to_reference(const Readings& readings, const Reference& reference,
                                             const SensorModel& start, double reach_s);

}  // namespace truewatt
