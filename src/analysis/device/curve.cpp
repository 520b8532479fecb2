#include "analysis/device/curve.hpp"

#include "analysis/device/channel_energy.hpp"
#include "core/base/error.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostCurvePoints = 5'000'000;

/// Steps as short as the sensor can tell apart, cut again wherever a region starts or ends.
std::vector<Interval> curve_steps(const ChannelStudy& study, const DeviceQuery& query, Interval window) {
  const SensorModel model = study.track->channel.model.expected();
  const double update_s =
      model.period_s > 0 ? model.period_s : std::min(study.health.change_s, 20 * study.health.poll_s);
  const double budget =
      static_cast<double>(query.options.curve_budget) / static_cast<double>(query.measurement.devices.size());
  const double affordable_s = budget > 0 ? window.length() / budget : 0;
  const double step = query.options.curve_step_s > 0
                          ? query.options.curve_step_s
                          : std::max({update_s, study.health.poll_s, model.lag_s / 20, affordable_s});
  if (window.length() / step > kMostCurvePoints) {
    throw UsageError("the curve would have more than the limit of 5 million points",
                     "give a longer --step, or use --from and --to");
  }
  std::vector<Interval> steps;
  while (steps.empty() || steps.back().end < window.end) {
    const double start = steps.empty() ? window.start : steps.back().end;
    const double edge = query.options.curve_cut_at_regions
                            ? std::min(query.timeline.segment_end(query.timeline.segment_at(start)), window.end)
                            : window.end;
    steps.push_back({start, start + 1.5 * step < edge ? start + step : edge});
  }
  return steps;
}

/// A fit smooths a short spike away, and a picture must still show it.
void note_highest_readings(const ChannelStudy& study, Interval window, std::vector<CurvePoint>& curve) {
  auto point = curve.begin();
  study.track->series->scan(window, [&](const Sample& sample) {
    while (point + 1 != curve.end() && point->time.end <= sample.time) ++point;
    if (study.rules.range.holds(sample.value))
      point->highest_reading_w = std::max(point->highest_reading_w, sample.value);
  });
}

/// The microseconds between two marks have no power that the readings could show. Drawn alone they look like a
/// sure dip, as their band is too thin to see.
bool is_sliver(const CurvePoint& point, const CurvePoint& neighbour) {
  constexpr double kShare = 0.01;
  return !point.energy.resolved() && point.time.length() < kShare * neighbour.time.length();
}

void merge_slivers(std::vector<CurvePoint>& curve) {
  std::size_t last = 0;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    if (is_sliver(curve[i], curve[last]) || is_sliver(curve[last], curve[i])) {
      curve[last].time.end = curve[i].time.end;
      curve[last].energy += curve[i].energy;
    } else {
      curve[++last] = curve[i];
    }
  }
  curve.resize(last + 1);
}

}  // namespace

std::vector<CurvePoint> curve_of(std::span<const ChannelStudy* const> studies, const ChannelStudy& quickest,
                                 const Energy& total, const DeviceQuery& query, const DeviceWindows& windows) {
  const Interval window = windows.queries[windows.total];
  const std::vector<Interval> steps = curve_steps(quickest, query, window);
  const ChannelStudy* best = nullptr;
  std::vector<Energy> energies;
  double least_j = kForever;
  for (const ChannelStudy* study : studies) {
    std::vector<Energy> own = estimate_steps(*study->track->series, query.timeline, request_for(*study, query, windows),
                                             study->estimate.value(), steps);
    double deviation_j = 0;
    for (Energy& energy : own) {
      allow_for_source(energy, *study, window);
      deviation_j += energy.max_deviation_j();
    }
    if (best == nullptr || deviation_j < least_j)
      std::tie(best, least_j, energies) = std::tuple(study, deviation_j, std::move(own));
  }
  double sum_j = 0;
  for (const Energy& energy : energies) sum_j += energy.joules;
  const double factor = sum_j > 0 && total.joules > 0 ? total.joules / sum_j : 1;
  std::vector<CurvePoint> curve;
  curve.reserve(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    curve.push_back({steps[i], rescaled(std::move(energies[i]), factor).without_sources()});
  if (query.options.is_for_picture) merge_slivers(curve);
  if (best != nullptr && !best->is_counter()) note_highest_readings(*best, window, curve);
  return curve;
}

}  // namespace truewatt
