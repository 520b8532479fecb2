#include "analysis/device/channel_study.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/device/plausibility.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

/// Real readings flicker in their last digit, so one that holds still while the device warms or cools is stuck.
bool looks_stuck(const Measurement& measurement, const Device& device, const PollHealth& health) {
  constexpr double kLongestStillS = 30;
  constexpr double kLeastChangeC = 2;
  const Track* temperature = measurement.find(device.id, Quantity::kTemperature);
  if (temperature == nullptr || health.longest_still.length() < std::max(kLongestStillS, 20 * health.poll_s))
    return false;
  Interval range{kForever, -kForever};
  temperature->series->scan(health.longest_still, [&](const Sample& s) {
    range = {std::min(range.start, s.value), std::max(range.end, s.value)};
  });
  return range.length() >= kLeastChangeC;
}

/// How long a logged node read 0 W in stretches that are too long for failed polls.
double seconds_switched_off(const Measurement& measurement, const Device& device, const Track& track) {
  if (measurement.command || device.kind != DeviceKind::kNode || !is_power(track.channel.quantity) ||
      device.topology.may_be_off)
    return 0;
  double total_s = 0;
  double stretch_s = 0;
  std::optional<Sample> last;
  const auto end_stretch = [&] {
    if (stretch_s >= kShortestOutageS) total_s += stretch_s;
    stretch_s = 0;
  };
  track.series->scan(kAllTime, [&](const Sample& sample) {
    if (last) stretch_s += (sample.time - last->time) * ((last->value == 0 ? 0.5 : 0) + (sample.value == 0 ? 0.5 : 0));
    if (sample.value != 0) end_stretch();
    last = sample;
  });
  end_stretch();
  return total_s;
}

ValidRange range_of(const Measurement& measurement, const Device& device, double off_s) {
  ValidRange range = plausible_range(measurement, device);
  if (off_s > 0) range.zero = ValidRange::Zero::kValidIfItLasts;
  return range;
}

class Warner {
 public:
  Warner(const ChannelStudy& study, std::vector<Warning>& warnings)
      : study_(study), health_(study.health), warnings_(warnings) {}

  void about_polls() {
    if (study_.track->failed_reads > 0) {
      add(WarningCode::kFailedReads,
          fmt::format("{} of {} polls gave no reading and were left out", study_.track->failed_reads,
                      study_.track->failed_reads + study_.track->series->size()),
          "if that is many, look for driver errors in the kernel log");
    }
    if (study_.rises_too_fast()) {
      return add(WarningCode::kImpossibleReadings,
                 fmt::format("the counter rises by {}, which the device cannot draw, so it is not used",
                             format_watts(health_.usual_w)),
                 "check its unit, or use another sensor");
    }
    if (health_.impossible > 0) {
      add(WarningCode::kImpossibleReadings,
          fmt::format("{} impossible reading(s) were left out: 0 W or less, above {}, or out of order",
                      health_.impossible, format_watts(study_.rules.range.max_w)),
          "if there are many, check the column's unit, or put 'total' in its name if it sums many devices");
    }
    if (study_.off_s > 0 && health_.any_nonzero) {
      add(WarningCode::kAssumed,
          fmt::format("it reads 0 W for {}, and is taken to have been switched off", format_duration(study_.off_s)),
          "if the meter failed instead, delete those rows");
    }
    if (health_.polls >= 2 && !health_.any_nonzero) {
      add(WarningCode::kDeadCounter,
          study_.is_counter() ? "the counter never rises, so it is not used" : "it always reads 0 W, so it is not used",
          study_.is_counter() && !study_.track->channel.origin.empty() && study_.track->channel.poll_s == 0
              ? "if each row has the energy since the one before, give --per-interval; else the sensor is not "
                "connected, as in many virtual machines"
              : "virtual machines and containers often show sensors that are not connected; measure on the host");
    }
    if (health_.breaks.size() > study_.silences.size()) {
      add(WarningCode::kCounterRestart,
          fmt::format("the counter restarted or lost track {} time(s), and its rise there is estimated",
                      health_.breaks.size() - study_.silences.size()),
          "avoid driver reloads and suspend during a measurement");
    }
  }

  void about_timing() {
    if (health_.gaps.size() > study_.silences.size()) {
      double gap_s = 0;
      for (const Interval& gap : health_.gaps) gap_s += gap.length();
      for (const Interval& silence : study_.silences) gap_s -= silence.length();
      add(WarningCode::kGap,
          fmt::format("{} in {} gap(s) had no polls", format_duration(gap_s),
                      health_.gaps.size() - study_.silences.size()),
          study_.is_counter() ? "a counter bridges them, but not the detail within"
                              : "the interval allows for power there to have been as high as the peak, or higher; for "
                                "a log, --gaps says what they mean");
    }
    if (health_.late >= 5 && 50 * health_.late > health_.polls) {
      add(WarningCode::kLatePolls,
          fmt::format("{} of {} polls came more than twice as late as usual", health_.late, health_.polls),
          "leave a core free for the sampler");
    }
    if (study_.stuck && study_.is_counter()) {
      add(WarningCode::kStuck,
          fmt::format("the counter stood still for {}, so it looks stuck",
                      format_duration(health_.longest_still.length())),
          "the figure takes it at its word, and the interval allows for its usual power there");
    } else if (study_.stuck) {
      add(WarningCode::kStuck,
          fmt::format("the reading stood still for {} while the temperature moved, so the sensor looks stuck",
                      format_duration(health_.longest_still.length())),
          "do not use the figure; reload the driver, or try another power field");
    }
    if (health_.spikes > 0) {
      add(WarningCode::kSpikes,
          fmt::format("{} lone reading(s) lie far above the rest, up to {}", health_.spikes,
                      format_watts(health_.highest_spike_w)),
          "they are counted, since real loads do jump; check them if the device cannot draw that much");
    }
  }

  void about_model(const ChannelEstimate& estimate, bool has_whole_view) {
    const SensorModel& model = study_.result.model;
    const ModelPrior& prior = study_.track->channel.model;
    if (study_.is_counter()) return;
    if (prior.source == ModelSource::kGuess && !estimate.model.refined()) {
      add(WarningCode::kGuessedModel, "how this sensor averages is not known, so the interval spans the usual kinds",
          "name the device with --sensor-model, or run truewatt characterize");
    } else if (estimate.period_contradicted) {
      add(WarningCode::kModelMismatch,
          fmt::format("it updates every {}, not every {} as its model says", format_duration(model.period_s),
                      format_duration(prior.candidates.front().period_s)),
          "the rest of the model may be wrong too; check --sensor-model, or run truewatt characterize");
    }
    if (const auto& better = estimate.model.overruled_by) {
      add(WarningCode::kModelMismatch,
          "the readings fit far better as " + format_model_terms(*better) + ", and the result allows for that",
          "check the sensor model; a long delay means that the regions' clock differs from the log's");
    }
    const double period = model.period_s > 0 ? model.period_s : kOldestUnknownReading;
    const bool slow = estimate.spacing_s > 2.5 * period && study_.unobserved_fraction() > 0.5;
    if (slow && !has_whole_view) {
      add(WarningCode::kSlowPolling,
          fmt::format("it was polled only every {}, so most of what happened was not seen",
                      format_duration(estimate.spacing_s)),
          "poll five times per update, as with nvidia-smi -lms 20, or log an energy counter");
    } else if (model.unobserved_fraction(model.period_s) > kEstimator.thresholds.part_time && !has_whole_view) {
      add(WarningCode::kPartTime,
          fmt::format(
              "the sensor in effect sees {:.0f}% of the time, and would miss unmarked work in step with its {} updates",
              100 * (1 - model.unobserved_fraction(model.period_s)), format_duration(model.period_s)),
          "mark rhythmic work as regions, or use an energy counter");
    }
    if (estimate.alias_period_s > 0 && !has_whole_view) {
      add(WarningCode::kAliasing,
          fmt::format("the readings swing every {}, as they would if a faster load beat against the sensor; the "
                      "interval allows for both",
                      format_duration(estimate.alias_period_s)),
          "give the work's times with --regions, or add random pauses to it");
    }
  }

 private:
  void add(WarningCode code, std::string observation, std::string advice) {
    warnings_.push_back({code, study_.track->channel.id, std::move(observation), std::move(advice)});
  }

  const ChannelStudy& study_;
  const PollHealth& health_;
  std::vector<Warning>& warnings_;
};

}  // namespace

ChannelStudy::ChannelStudy(const Measurement& measurement, const Device& device, const Track& its_track)
    : track(&its_track),
      off_s(seconds_switched_off(measurement, device, its_track)),
      rules{track->channel.quantity == Quantity::kEnergy, track->channel.wrap_j, range_of(measurement, device, off_s),
            track->channel.quantity == Quantity::kSampledPower, track->channel.steps},
      health(inspect_polls(*track->series, rules, track->channel.poll_s)),
      result{.channel = track->channel, .samples = track->series->size(), .failed_reads = track->failed_reads} {
  if (const auto ceiling_w = ceiling_by_own_range(device, *track->series, rules, health)) {
    rules.range.max_w = *ceiling_w;
    health = inspect_polls(*track->series, rules, track->channel.poll_s);
  }
  stuck =
      health.any_nonzero && (rules.counter ? !health.standstills.empty() : looks_stuck(measurement, device, health));
  silences = find_silences(measurement, rules, health);
  const ModelPrior& prior = track->channel.model;
  result.usage.tolerance = prior.tolerance;
  result.model = prior.expected();
}

Interval ChannelStudy::covered(Interval window) const {
  const Interval reach = health.span.widened(1.5 * std::max(health.poll_s, track->channel.poll_s) + 0.25);
  const Interval inside = window.within(health.span);
  return {reach.contains(window.start) ? window.start : inside.start,
          reach.contains(window.end) ? window.end : inside.end};
}

double ChannelStudy::silent_s(Interval window) const {
  double sum_s = 0;
  for (const Interval& silence : silences) sum_s += std::max(silence.within(window).length(), 0.0);
  return sum_s;
}

double ChannelStudy::unobserved_fraction() const {
  return is_counter() || !estimate ? 0 : result.model.unobserved_fraction(estimate->spacing_s);
}

void warn_about_channel(const ChannelStudy& study, bool matters, bool has_whole_view, std::vector<Warning>& warnings) {
  Warner warner(study, warnings);
  warner.about_polls();
  if (!matters) return;
  warner.about_timing();
  if (study.estimate) warner.about_model(*study.estimate, has_whole_view);
}

}  // namespace truewatt
