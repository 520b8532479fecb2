#include "analysis/characterization.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/device/channel_study.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "estimate/calibrate/characterize.hpp"
#include "estimate/calibrate/step_response.hpp"

namespace truewatt {
namespace {

struct Subject {
  ChannelStudy study;
  Probe probe;
  ChannelCharacterization found;
};

struct AlignedMeter {
  Reference reference;
  double shift_s = 0;
  double reach_s = 0;
};

AlignedMeter align_meter(const Measurement& log, const Measurement& meter, const std::vector<Region>& regions) {
  const auto track = std::ranges::find_if(meter.tracks, [](auto& t) { return !is_status(t.channel.quantity); });
  if (meter.devices.size() != 1 || track == meter.tracks.end() || track->series->size() < 10) {
    throw Error(meter.file + " must hold the readings of exactly one meter",
                "keep only its time column and one power column");
  }
  const bool counter = track->channel.quantity == Quantity::kEnergy;
  const Samples samples = clean_polls(track->series->read(kAllTime), {counter}).samples;
  const double as_written = (meter.axis.origin_whole_s - log.axis.wall_origin_s.value_or(log.axis.origin_whole_s)) +
                            (meter.axis.origin_fraction_s - log.axis.origin_fraction_s);
  // Without regions, a shift between the clocks cannot be told from the sensor's delay, and ends up in it.
  if (regions.empty()) return {reference_from(samples, counter, as_written), 0, 2};
  const double shift = align_to_regions(reference_from(samples, counter, as_written), regions);
  return {reference_from(samples, counter, as_written + shift), shift, 0.1};
}

/// The long stretches in which power holds still, less the time that the slower sensor needs to settle.
std::vector<Interval> steady_stretches(const Timeline& timeline, Interval span, double settle_s, bool busy) {
  std::vector<Interval> stretches;
  for (std::size_t s = 0; s < timeline.segments.size(); ++s) {
    const Interval stretch =
        Interval{timeline.segments[s].start, timeline.segment_end(s)}.within(span).widened(-settle_s);
    if ((timeline.segments[s].side_by_side > 0) == busy && stretch.length() > 0.3) stretches.push_back(stretch);
  }
  return stretches;
}

double settling_s(const ChannelCharacterization& c) { return c.model.period_s + c.model.window_s / 2 + 0.05; }

void test_counter(Subject& counter, const Subject& power, const Timeline& timeline, std::vector<Warning>& warnings) {
  constexpr double kNegligibleS = 5e-4;  // less cannot be told from the error of the ticks' times
  constexpr double kAllowedLoss = 0.002;
  const auto steady = steady_stretches(timeline, counter.probe.readings.span(), settling_s(power.found), true);
  const auto lost = loss_per_read(counter.study.track->series->read(kAllTime), counter.probe.readings,
                                  power.probe.readings, power.found.model, steady);
  if (!lost) return;
  const bool loses = *lost > kNegligibleS;
  counter.found.lost_per_read_s = loses ? *lost : 0;
  counter.found.safe_read_hz = loses ? kAllowedLoss / *lost : 1 / counter.probe.poll_s;
  if (!loses) return;
  warnings.push_back({WarningCode::kCounterLosesEnergy, counter.found.channel.id,
                      fmt::format("each read makes the counter lose {} of energy", format_duration(*lost)),
                      "with this profile it is read more seldom; other tools that poll it will read low"});
}

/// Gain and offset come from mean power at rest and at work, where timing plays no part.
void compare_layers(Subject& subject, const Subject& base, const Timeline& timeline) {
  ChannelCharacterization& own = subject.found;
  if (own.lost_per_read_s > 0) return;  // polling has spoilt its figures
  const double settle_s = std::max(settling_s(own), settling_s(base.found));
  const auto mean_w = [&](const Subject& of, bool busy) {
    const auto stretches =
        steady_stretches(timeline, subject.probe.readings.span().within(base.probe.readings.span()), settle_s, busy);
    const std::vector<double> joules = energies_shown(of.probe.readings, of.found.model, stretches);
    double seconds = 0;
    for (const Interval& stretch : stretches) seconds += stretch.length();
    return std::accumulate(joules.begin(), joules.end(), 0.0) / seconds;
  };
  const double swing = mean_w(base, true) - mean_w(base, false);
  if (!(swing > 0.1 * mean_w(base, true))) return;
  const double gain = (mean_w(subject, true) - mean_w(subject, false)) / swing;
  const auto age = [](const SensorModel& m) { return m.delay_s + m.window_s / 2 + m.lag_s; };
  own.layer = {base.found.channel.id, gain, mean_w(subject, false) - gain * mean_w(base, false),
               age(own.model) - age(base.found.model)};
}

/// With no marked work, the base channel itself stands in for the truth.
void compare_unmarked(Subject& subject, const Subject& base) {
  const bool counter = base.probe.readings.counter;
  if (!counter) return;
  Samples samples;
  for (const Reading& reading : base.probe.readings.all) samples.push_back({reading.time, reading.value});
  const auto fitted = characterize_against(subject.probe, reference_from(samples, counter, 0), 0.3);
  if (!fitted) return;
  ChannelCharacterization& own = subject.found;
  const SensorModel model = fitted->model;
  own =
      ChannelCharacterization{own.channel,        model,         fitted->alternatives, true,           fitted->width_sd,
                              fitted->delay_sd_s, own.tolerance, fitted->as_window,    fitted->as_lag, own.poll_s,
                              own.noise_w,        own.jitter_s};
  own.layer = {base.found.channel.id, std::exchange(own.model.gain, 1), std::exchange(own.model.offset_w, 0),
               model.delay_s + model.window_s / 2 + model.lag_s};
  own.alternatives.clear();
}

void compare_channels(std::vector<Subject>& subjects, const Timeline& timeline, const std::string& trust,
                      Characterization& out) {
  const bool marked = timeline.segments.size() > 1;
  const auto quickest = std::ranges::min_element(
      subjects, {}, [](const Subject& s) { return s.probe.readings.counter ? kForever : s.found.model.width_s(); });
  const auto counter = std::ranges::find_if(subjects, [](const Subject& s) { return s.probe.readings.counter; });
  if (counter != subjects.end() && counter != quickest && marked)
    test_counter(*counter, *quickest, timeline, out.warnings);
  const auto trusted = std::ranges::find_if(subjects, [&](const Subject& s) {
    const Channel& c = s.found.channel;
    return c.id == trust || c.id.ends_with("/" + trust) || c.origin == trust;
  });
  const auto base = trusted != subjects.end() ? trusted : !marked && counter != subjects.end() ? counter : quickest;
  if (trusted == subjects.end() && !trust.empty()) {
    throw UsageError("--trust: there is no channel " + quote(trust),
                     "name one such as " + printable(subjects.front().found.channel.id));
  }
  for (Subject& subject : subjects) {
    if (&subject == &*base) continue;
    marked ? compare_layers(subject, *base, timeline) : compare_unmarked(subject, *base);
    ChannelCharacterization& own = subject.found;
    if (trusted == subjects.end() || !own.layer) continue;
    own.model.offset_w += own.model.gain * own.layer->offset_w;
    own.model.gain *= own.layer->gain;
  }
}

void warn_if_imprecise(const Subject& subject, std::size_t edges, std::vector<Warning>& warnings) {
  const ChannelCharacterization& own = subject.found;
  if (own.model.period_s == 0) {
    warnings.push_back({WarningCode::kSlowPolling, own.channel.id,
                        fmt::format("polls {} apart do not show when it updates", format_duration(own.poll_s)),
                        "poll at least three times per update to find the period"});
  }
  if (own.precise || (subject.probe.readings.counter && edges == 0)) return;
  const char* why =
      edges == 0 ? "with no regions, only the period can be found"
      : edges < kEstimator.thresholds.edges_to_refine
          ? "a single step or two cannot tell the sensor's lag from the load's own ramp, so the filter is a rough guess"
          : "the readings do not follow the single regions, so the filter is a rough guess";
  warnings.push_back({WarningCode::kFewEdges, own.channel.id, why,
                      "log many bursts of uneven length with their times, or add a meter with --reference"});
}

}  // namespace

Characterization characterize(const Measurement& measurement, const Measurement* meter, const std::string& trust) {
  Characterization out{measurement.file, measurement.simulated, measurement.devices, {}, measurement.warnings};
  if (meter != nullptr && measurement.devices.size() > 1) {
    throw UsageError("a meter can be compared with one device only, and " + measurement.file + " has several",
                     "choose one with --column, or log it alone");
  }
  for (std::size_t index = 0; index < measurement.devices.size(); ++index) {
    const Device& device = measurement.devices[index];
    std::vector<Region> regions;
    std::ranges::copy_if(measurement.regions.all, std::back_inserter(regions),
                         [&](auto& r) { return measurement.regions.covers(r.device, index, true); });
    const auto aligned = meter != nullptr ? std::optional(align_meter(measurement, *meter, regions)) : std::nullopt;
    const Timeline timeline = build_timeline(std::move(regions), measurement.regions.names.size(), measurement.span(),
                                             std::nullopt, measurement.regions.owners);

    std::vector<Subject> subjects;
    for (const Track& track : measurement.tracks) {
      if (track.channel.device != device.id || is_status(track.channel.quantity)) continue;
      ChannelStudy study(measurement, device, track);
      warn_about_channel(study, false, false, out.warnings);
      if (!study.is_usable() || study.health.changes < 3) continue;
      Probe probe = probe_channel(*track.series, study.rules, 0, timeline);
      auto found = aligned ? characterize_against(probe, aligned->reference, aligned->reach_s)
                           : characterize_channel(probe, timeline);
      if (!found) {
        throw Error(fmt::format("{} does not follow the meter in {}", printable(track.channel.id), meter->file),
                    "check that both logged the same device in the same run, with idle time and work in it");
      }
      found->channel = track.channel;
      if (aligned && timeline.segments.size() > 1) found->meter_shift_s = aligned->shift_s;
      subjects.push_back({std::move(study), std::move(probe), std::move(*found)});
    }
    if (!subjects.empty()) compare_channels(subjects, timeline, trust, out);
    for (Subject& subject : subjects) {
      warn_if_imprecise(subject, timeline.changes_in(measurement.span()), out.warnings);
      subject.found.step_response = fold_steps(subject.probe.readings, timeline, subject.found.model);
      out.channels.push_back(std::move(subject.found));
    }
  }
  if (out.channels.empty())
    throw Error(measurement.file + ": no channel's readings change often enough to fit",
                "log for longer, under a load that varies");
  return out;
}

}  // namespace truewatt
