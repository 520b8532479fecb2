#include "importers/common/log_column.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/sensor/presets.hpp"
#include "importers/common/held_readings.hpp"

namespace truewatt {
namespace {

/// Stamps in whole seconds repeat when rows come faster. Such rows are spread evenly over their second. The first and
/// the last were perhaps logged only in part, which adds to `stretched_s`. With stamps coarser still, their rows keep
/// the usual distance. Returns the stamps' resolution.
double spread_equal_times(Samples& samples, double& stretched_s) {
  std::vector<std::size_t> starts{0};
  std::vector<double> steps;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    if (samples[i].time == samples[i - 1].time) continue;
    starts.push_back(i);
    steps.push_back(samples[i].time - samples[i - 1].time);
  }
  if (steps.empty()) return kForever;
  const double tick = quantile(steps, 0.1);
  const double usual_rows =
      starts.size() > 2 ? static_cast<double>(starts.back() - starts[1]) / static_cast<double>(starts.size() - 2) : 0;
  starts.push_back(samples.size());
  for (std::size_t k = 0; k + 1 < starts.size(); ++k) {
    const auto count = static_cast<double>(starts[k + 1] - starts[k]);
    const bool is_last = k == steps.size();
    const double whole = k == 0 || is_last ? std::max(usual_rows, count) : count;
    const double places = tick > 1 ? whole : count;
    stretched_s += tick > 1 ? 0 : tick * (1 - count / whole);
    const double room = is_last ? tick : std::min(tick, steps[k]);
    for (std::size_t i = starts[k]; i < starts[k + 1]; ++i)
      samples[i].time += room * (static_cast<double>(i - starts[k]) + (k == 0 ? places - count : 0)) / places;
  }
  return steps.size() < 2 && tick >= 60 ? kForever : tick;
}

/// An interval whose value is absent, or that is far longer than the rest, becomes a restart of the counter, which
/// the estimator bridges and reports.
Samples accumulated(const Samples& values, bool are_means, std::optional<double> start) {
  const double longest_s = std::max(5 * median(time_steps(values)), 1.0);
  Samples counter;
  if (start) counter.push_back({*start, 0});
  for (const Sample& sample : values) {
    const Sample last = counter.empty() ? Sample{sample.time, 0} : counter.back();
    const double length = sample.time - last.time;
    const bool is_known = !std::isnan(sample.value) && (!are_means || values.size() < 4 || length <= longest_s);
    const double joules = counter.empty() ? 0
                          : !is_known     ? -kRestartJ
                          : are_means     ? sample.value * length
                                          : sample.value;
    counter.push_back({sample.time, last.value + joules});
  }
  return counter;
}

}  // namespace

void LogColumn::add_otherwise(double time, std::optional<double> value) {
  absent_ += value ? 0 : 1;
  if (!value && spec.holding != Holding::kNever) absent_times_.push_back(time);
  if (spec.per_interval || (value && is_unsorted_)) {
    loose_.push_back({time, value.value_or(std::nan(""))});
  } else if (value && time >= due_) {
    add_status({time, *value});
  }
}

/// A status holds until it changes, so only the ends of a run are kept. A long log's is thinned as well.
void LogColumn::add_status(Sample sample) {
  constexpr std::size_t kAlwaysKept = 1024;
  if (rows > kAlwaysKept) due_ = sample.time + (sample.time - first_time_) / kAlwaysKept;
  const std::size_t count = loose_.size();
  if (count > 1 && loose_.back().value == sample.value && loose_[count - 2].value == sample.value) {
    loose_.back() = sample;
  } else {
    loose_.push_back(sample);
  }
}

void LogColumn::hold(Track& track, const std::string& file, std::vector<Warning>& warnings) const {
  constexpr std::size_t kMostChanges = 1'000'000;  // a meter that writes more is polled
  if (spec.holding == Holding::kNever || !is_power(track.channel.quantity) ||
      (track.series->size() > kMostChanges && spec.holding != Holding::kAlways))
    return;
  const auto held = as_held(track.series->read(kAllTime), absent_times_, spec.holding == Holding::kAlways);
  if (!held) return;
  if (!track.as_written) track.as_written = track.series;
  track.series = std::make_shared<PackedSeries>(held->counter);
  track.channel.quantity = Quantity::kEnergy;
  track.channel.model = exact_counter();
  track.channel.steps = Steps::kHeld;
  track.channel.uncertainty.stated_share = held->stated_share;
  warnings.push_back(
      {WarningCode::kAssumed, file,
       fmt::format(
           "each reading of {} is taken to hold until the next row, as that of a meter that reports changes does",
           quote(spec.name)),
       "give --gaps skip if the logger was off in the long waits, or --gaps bridge if it missed them"});
}

Track LogColumn::finish(const std::string& file, std::vector<Warning>& warnings) {
  Track track{
      {.device = device, .quantity = spec.quantity, .origin = spec.name, .model = spec.model, .steps = spec.steps},
      series_,
      absent_};
  track.channel.uncertainty.stated_share = spec.stated_share;
  std::ranges::sort(absent_times_);
  if (is_plain_ && !repeats_times_) return hold(track, file, warnings), track;
  Samples samples = is_plain_ ? series_->read(kAllTime) : std::move(loose_);
  if (is_unsorted_) {
    std::ranges::reverse(samples);
    std::ranges::stable_sort(samples, {}, &Sample::time);
  }
  const bool is_mean = spec.kind() == ValueKind::kMean;
  const bool is_coarse =
      !is_status(spec.quantity) && std::ranges::adjacent_find(samples, {}, &Sample::time) != samples.end();
  if (is_power(spec.quantity) && (is_mean || is_coarse)) {
    Samples written = samples;
    std::erase_if(written, [](const Sample& sample) { return std::isnan(sample.value); });
    if (!start_) track.as_written = std::make_shared<PackedSeries>(written);
  }
  const double tick_s = is_coarse ? spread_equal_times(samples, track.channel.uncertainty.stretched_s) : 0;
  if (tick_s == kForever) {
    throw Error(fmt::format("{}: {} rows of {} share their time, so it is unknown how long they took", file,
                            samples.size(), printable(device)),
                "log finer times, or take them out and give --interval; if the rows are of several devices, add a "
                "column that names them");
  }
  if (tick_s > 0.5 && std::ranges::count(warnings, WarningCode::kCoarseTimes, &Warning::code) == 0) {
    warnings.push_back({WarningCode::kCoarseTimes, file,
                        fmt::format("rows come faster than the times step, and are spread evenly within each {}",
                                    format_duration(tick_s)),
                        "log finer times for work that is not much longer than that"});
  }
  // The first row's energy was used too, in a time that is taken to be as long as the others'.
  if (spec.kind() == ValueKind::kStep && spec.per_interval && !start_ && samples.size() > 1 &&
      samples.front().value > 0)
    start_ = samples.front().time - median(time_steps(samples));
  if (spec.per_interval && (start_ || samples.size() > 1 || !is_mean)) {
    samples = accumulated(samples, is_mean, start_);
    track.channel.quantity = Quantity::kEnergy;
    if (spec.model.candidates.empty()) track.channel.model = exact_counter();
  } else if (spec.per_interval) {
    std::erase_if(samples, [](const Sample& sample) { return std::isnan(sample.value); });
  }
  track.series = std::make_shared<PackedSeries>(samples);
  hold(track, file, warnings);
  return track;
}

}  // namespace truewatt
