#include "analysis/input/alignment.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include "core/base/error.hpp"
#include "estimate/calibrate/correlate.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {
namespace {

double usual_step_s(const Measurement& measurement) {
  std::size_t most = 2;
  for (const Track& track : measurement.tracks) most = std::max(most, track.series->size());
  return measurement.span().length() / static_cast<double>(most);
}

double step_for(double finest_s, double longest_s) { return std::max({finest_s / 2, longest_s / (1U << 18U), 1e-6}); }

Trace empty_trace(Interval span, double step_s) {
  return {span.start, step_s, std::vector<double>(static_cast<std::size_t>(span.length() / step_s))};
}

/// Of the outermost devices, with each sensor's known lateness taken off.
Trace trace_of(const Measurement& measurement, double step_s) {
  Trace trace = empty_trace(measurement.span(), step_s);
  std::set<std::string> done;
  for (const Track& track : measurement.tracks) {
    const Channel& channel = track.channel;
    const Device& device = *std::ranges::find(measurement.devices, channel.device, &Device::id);
    if (is_status(channel.quantity) || track.series->size() < 8 || !device.parent.empty() ||
        !done.insert(device.id).second)
      continue;
    const bool counter = channel.quantity == Quantity::kEnergy;
    const Samples samples =
        clean_polls(track.series->read(kAllTime), {counter, channel.wrap_j, valid_range(device)}).samples;
    const SensorModel model =
        channel.model.candidates.empty() || !channel.model.ranked ? SensorModel{} : channel.model.candidates.front();
    const double late_s = model.delay_s + model.window_s / 2 + model.lag_s + model.period_s / 2;
    NaiveIntegral sum(samples, counter);
    for (std::size_t i = 0; i < trace.watts.size() && samples.size() > 1; ++i) {
      const double from =
          std::max(std::min(trace.start_s + late_s + step_s * static_cast<double>(i), samples.back().time - step_s),
                   samples.front().time);
      const double before = sum.until(from);
      trace.watts[i] += (sum.until(from + step_s) - before) / step_s;
    }
  }
  return trace;
}

double accept(const std::optional<Match>& match, Measurement& fixed, const std::string& file) {
  constexpr double kLeastCorrelation = 0.5;
  if (!match || match->correlation < kLeastCorrelation) {
    throw Error(fmt::format("--align: {} and {} have no shape in common (correlation {:.2f})", file, fixed.file,
                            match ? match->correlation : 0),
                "give the difference between their clocks with --shift");
  }
  fixed.warnings.push_back(
      {WarningCode::kAlignment, file,
       fmt::format("moved by {:+.3f} s to follow {} (correlation {:.2f}){}", match->shift_s, fixed.file,
                   match->correlation, match->is_ambiguous ? ", though other shifts fit about as well" : ""),
       match->is_ambiguous ? "check it, or start the work with a few bursts of uneven length" : ""});
  return match->shift_s;
}

}  // namespace

double align(Measurement& fixed, const Measurement& moving, double known_shift_s) {
  const double step_s = step_for(std::min(usual_step_s(fixed), usual_step_s(moving)),
                                 std::max(fixed.span().length(), moving.span().length()));
  Trace trace = trace_of(moving, step_s);
  trace.start_s += known_shift_s;
  return accept(best_match(trace_of(fixed, step_s), trace), fixed, moving.file);
}

double align(Measurement& fixed, std::span<const Region> regions, const std::string& file) {
  Interval span{kForever, -kForever};
  for (const Region& region : regions)
    span = {std::min(span.start, region.time.start), std::max(span.end, region.time.end)};
  span = span.widened(span.length() / 10);
  const double step_s = step_for(usual_step_s(fixed), std::max(fixed.span().length(), span.length()));
  // Each edge changes the depth of nesting from its step on.
  Trace trace = empty_trace(span.widened(2 * step_s), step_s);
  for (const Region& region : regions) {
    for (const auto& [time, change] : {std::pair{region.time.start, 1.0}, {region.time.end, -1.0}}) {
      const double place = (time - trace.start_s) / step_s;
      const auto at = std::min(static_cast<std::size_t>(place), trace.watts.size() - 2);
      trace.watts[at] += change * (1 - (place - std::floor(place)));
      trace.watts[at + 1] += change * (place - std::floor(place));
    }
  }
  std::partial_sum(trace.watts.begin(), trace.watts.end(), trace.watts.begin());
  return accept(best_match(trace_of(fixed, step_s), trace), fixed, file);
}

}  // namespace truewatt
