#include "analysis/device/device_analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/device/channel_study.hpp"
#include "analysis/device/cross_check.hpp"
#include "analysis/device/status.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "estimate/direct/sparse_counter.hpp"

namespace truewatt {
namespace {

constexpr double kSparsePollS = 0.5;
constexpr double kWakingS = 0.3;
constexpr std::size_t kMostCurvePoints = 5'000'000;

// The windows that every channel is asked about, in this order; the others follow.
constexpr std::size_t kTotal = 0;
constexpr std::size_t kIdle = 1;
constexpr std::size_t kAfter = 2;

class DeviceAnalysis {
 public:
  explicit DeviceAnalysis(const DeviceQuery& question) : q_(question) { answer_.device.device = question.device; }

  DeviceEstimate run() && {
    for (const Track& track : q_.measurement.tracks) {
      if (track.channel.device == q_.device.id && !is_status(track.channel.quantity)) {
        studies_.emplace_back(q_.measurement, q_.device, track);
      }
    }
    summarize_status(q_.measurement, q_.window, answer_.device, answer_.warnings);
    if (choose_window()) {
      plan_windows();
      estimate_channels();
      conclude();
    } else {
      take_snapshot();
    }
    for (const ChannelStudy& study : studies_) {
      if (study.track->series->size() == 0 && q_.measurement.find(q_.device.id, Quantity::kAsleep) != nullptr) continue;
      const bool matters = &study == total_ || (&study == shape_ && has_regions());
      warn_about_channel(study, matters, total_ != nullptr && total_ != &study && total_->unobserved_fraction() < 0.3,
                         answer_.warnings);
      answer_.channels.push_back(study.result);
    }
    return std::move(answer_);
  }

 private:
  [[nodiscard]] bool has_regions() const { return !q_.measurement.regions.all.empty(); }

  [[nodiscard]] bool is_real_gpu() const { return q_.device.kind == DeviceKind::kGpu && !q_.measurement.simulated; }
  /// A shift fitted to marks made on the host would move these too.
  [[nodiscard]] bool has_sure_marks() const {
    return q_.timeline.has(Timing::kDevice) || q_.timeline.has(Timing::kSynced);
  }

  /// As much of the total's window as any channel speaks for.
  bool choose_window() {
    for (ChannelStudy& study : studies_) {
      const Interval covered = study.covered(q_.window);
      if (study.is_usable() && covered.length() > window_.length()) window_ = covered;
    }
    for (ChannelStudy& study : studies_) {
      if (study.is_usable() && window_.length() > 0 && study.covered(window_).length() == window_.length())
        usable_.push_back(&study);
    }
    is_partial_ = !usable_.empty() && window_.length() < q_.window.length();
    if (is_partial_ && (window_.end < q_.window.end || window_.start > woke_at(q_.measurement, q_.device) + kWakingS)) {
      answer_.complete = false;
      answer_.read = window_;
      answer_.warnings.push_back({WarningCode::kIncomplete, q_.device.id,
                                  fmt::format("it was read for only {} of {}, and its figure covers only that",
                                              format_duration(window_.length()), format_duration(q_.window.length())),
                                  "check whether the device or its logger failed"});
    }
    return !usable_.empty();
  }

  void take_snapshot() {
    for (ChannelStudy& study : studies_) {
      if (study.is_counter() || study.health.polls != 1 || !study.health.any_nonzero || q_.measurement.command)
        continue;
      const SensorModel& model = study.result.model;
      study.result.usage.mean_w = study.result.usage.peak_w = (study.health.last_value - model.offset_w) / model.gain;
      answer_.device.channel = study.track->channel.id;
      answer_.device.usage = study.result.usage;
    }
  }

  std::size_t add_windows(const std::vector<Interval>& more) {
    windows_.insert(windows_.end(), more.begin(), more.end());
    return windows_.size() - more.size();
  }

  void plan_windows() {
    windows_ = {window_, {}, {}};
    const auto power = std::ranges::find_if(usable_, [](auto* study) { return !study->is_counter(); });
    const ChannelStudy& dense = power != usable_.end() ? **power : *usable_.front();
    if (const auto command = q_.measurement.lone_command()) {
      windows_[kIdle] = {std::min(dense.health.span.start, command->start), command->start};
      if (!is_partial_) windows_[kAfter] = {command->end, std::max(command->end, dense.health.span.end)};
    }
    const auto sparse = std::ranges::find_if(
        usable_, [](auto* s) { return s->is_counter() && s->track->channel.poll_s >= kSparsePollS; });
    if (power != usable_.end() && sparse != usable_.end()) {
      sparse_study_ = *sparse;
      usable_.erase(sparse);
      sparse_ = SparseCounter::over(*sparse_study_->track->series, window_, sparse_study_->result.model.period_s,
                                    sparse_study_->health.breaks);
      if (sparse_) first_for_counter_ = add_windows(sparse_->needed());
    }
    activity_ = split_by_activity(q_.measurement, q_.device, window_);
    first_activity_ = windows_.size();
    for (const auto& stretch : activity_) windows_.push_back(stretch.first);
    first_occurrence_ = add_windows(q_.occurrences);
    first_curve_point_ = add_windows(q_.options.curve ? curve_steps(dense) : std::vector<Interval>{});
  }

  /// Steps as short as the sensor can tell apart, cut again wherever a region starts or ends.
  [[nodiscard]] std::vector<Interval> curve_steps(const ChannelStudy& study) const {
    const SensorModel& model = study.result.model;
    const double update_s =
        model.period_s > 0 ? model.period_s : std::min(study.health.change_s, 20 * study.health.poll_s);
    const double budget =
        static_cast<double>(q_.options.curve_budget) / static_cast<double>(q_.measurement.devices.size());
    const double affordable_s = budget > 0 ? window_.length() / budget : 0;
    const double step = q_.options.curve_step_s > 0
                            ? q_.options.curve_step_s
                            : std::max({update_s, study.health.poll_s, model.lag_s / 20, affordable_s});
    if (window_.length() / step > kMostCurvePoints) {
      throw UsageError("the curve would have more than the limit of 5 million points",
                       "give a longer --step, or use --from and --to");
    }
    std::vector<Interval> steps;
    while (steps.empty() || steps.back().end < window_.end) {
      const double start = steps.empty() ? window_.start : steps.back().end;
      const double edge = q_.options.curve_cut_at_regions
                              ? std::min(q_.timeline.segment_end(q_.timeline.segment_at(start)), window_.end)
                              : window_.end;
      steps.push_back({start, start + 1.5 * step < edge ? start + step : edge});
    }
    return steps;
  }

  [[nodiscard]] ChannelEstimate estimate_one(const ChannelStudy& study) const {
    ChannelRequest request{study.rules,      study.track->channel.model,       windows_,
                           window_,          is_partial_ ? window_ : kAllTime, false,
                           missed_by(study), study.track->as_written.get()};
    request.is_plain_log = !q_.measurement.command && !has_regions() && !q_.options.curve && study.health.gaps == 0;
    request.thrifty = q_.options.thrifty;
    request.queued = q_.timeline.has(Timing::kHost) && !has_sure_marks() && is_real_gpu();
    ChannelEstimate estimate = estimate_channel(*study.track->series, q_.timeline, request);
    if (!request.queued) return estimate;
    if (!q_.measurement.lone_command()) {
      // Amid other work, only the marks tell the window from its surroundings. So it moves with them.
      const double usual_s = request.prior.candidates.empty() ? 0 : request.prior.candidates.front().delay_s;
      const double moved_j = std::abs(estimate.model.candidates.front().model.delay_s - usual_s) * estimate.peak_w;
      for (Energy& energy : std::span(estimate.of_window).first(first_occurrence_)) energy.correlated_j += moved_j;
      return estimate;
    }
    // The queue shifts the regions, but not the command's own start and exit. What it moves across those is
    // measured again, with no regard to the marks.
    request.queued = false;
    request.windows.resize(first_occurrence_);
    const auto command = q_.measurement.command_time();
    const ChannelEstimate unmarked =
        estimate_channel(*study.track->series, build_timeline({}, 0, window_, command), request);
    const double shifted_j = estimate.of_window[kTotal].joules;
    std::ranges::copy(unmarked.of_window, estimate.of_window.begin());
    if (unmarked.of_window[kTotal].joules > 0)
      estimate.of_query[Timeline::kOutsideQuery].joules += unmarked.of_window[kTotal].joules - shifted_j;

    return estimate;
  }

  void estimate_channels() {
    for (ChannelStudy* study : usable_) {
      const ModelPrior& prior = study->track->channel.model;
      const ChannelEstimate& estimate = study->estimate.emplace(estimate_one(*study));
      ChannelResult& result = study->result;
      result.model = estimate.model.candidates.front().model;
      result.model_refined = estimate.model.refined;
      for (std::size_t i = 1; i < estimate.model.candidates.size(); ++i)
        result.alternative_models.push_back(estimate.model.candidates[i].model);
      if (prior.source == ModelSource::kGiven || prior.source == ModelSource::kProfile) {
        const SensorModel& given = prior.candidates.front();
        result.mark_shift_s = result.model.delay_s - std::exchange(result.model.delay_s, given.delay_s);
        if (!estimate.period_contradicted && given.period_s > 0) result.model.period_s = given.period_s;
        result.model_refined = false;
      }
      if (study->stuck && !study->is_counter())
        distrust(*study->estimate, study->health.longest_still.within(window_).length() / window_.length());
      const ChannelUncertainty& stated = study->track->channel.uncertainty;
      distrust(*study->estimate, stated.stated_share);
      Energy total = allow_for_short_window(*study, estimate);
      total.independent_j = std::hypot(total.independent_j, 2 * stated.age_s * estimate.peak_w);  // at both ends
      total.below_j += unseen_start_up_j(*study, estimate);
      total.below_j += total.best_j() * stated.stretched_s / study->track->series->span().length();
      set_usage(*study, total, estimate.peak_w);
    }
    shape_ = *std::ranges::min_element(usable_, {}, [&](const ChannelStudy* study) {
      return std::pair(study->estimate->queued && !study->estimate->model.follows_queue, vagueness(*study->estimate));
    });
    if (sparse_) estimate_sparse_counter(*sparse_);
  }

  /// An unmarked window of a reading or two can fall wholly where a part-time sensor does not look. And where a
  /// command is too brief to show at all, the power before it is a better guess than what the fit makes of noise.
  [[nodiscard]] Energy allow_for_short_window(const ChannelStudy& study, const ChannelEstimate& estimate) const {
    Energy energy = estimate.of_window[kTotal];
    if (has_regions() || window_.length() > 2 * estimate.spacing_s) return energy;
    if (!q_.measurement.lone_command()) {
      energy.correlated_j += study.unobserved_fraction() > 0.3 ? study.unobserved_fraction() * energy.best_j() : 0;
    } else if (energy.low_j() == 0 && windows_[kIdle].length() > 0) {
      const double at_idle = estimate.of_window[kIdle].best_j() * window_.length() / windows_[kIdle].length();
      energy = {.joules = at_idle,
                .below_j = at_idle,
                .above_j = std::max(energy.high_j() - at_idle, 0.0),
                .raw_j = energy.raw_j};
    }
    return energy;
  }

  /// A command idles as it starts and ends, which a part-time sensor can miss even though all its readings agree.
  [[nodiscard]] double unseen_start_up_j(const ChannelStudy& study, const ChannelEstimate& estimate) const {
    if (windows_[kIdle].length() <= 0 || study.unobserved_fraction() < 0.3) return 0;
    const double idle_w = estimate.of_window[kIdle].best_j() / windows_[kIdle].length();
    const double above_idle_w = std::max(estimate.of_window[kTotal].best_j() / window_.length() - idle_w, 0.0);
    return above_idle_w * std::min(study.unobserved_fraction() * estimate.spacing_s, window_.length());
  }

  static PowerCurve missed_by(const ChannelStudy& study) {
    PowerCurve missed;
    for (const Interval& still : study.health.standstills) {
      missed.step(still.start, 0);
      missed.step(still.start, study.health.usual_w);
      missed.step(still.end, 0);
    }
    return missed;
  }

  static void distrust(ChannelEstimate& estimate, double share) {
    for (auto* energies : {&estimate.of_query, &estimate.of_window}) {
      for (Energy& energy : *energies) energy.correlated_j += share * energy.best_j();
    }
  }

  /// How poorly a channel resolves the regions, or without any, the time around the window.
  [[nodiscard]] double vagueness(const ChannelEstimate& estimate) const {
    double sum = has_regions() || q_.options.curve ? 0 : estimate.of_window[kTotal].max_deviation_j();
    for (const Energy& energy : estimate.of_query) sum += has_regions() ? energy.max_deviation_j() : 0;
    for (std::size_t i = first_curve_point_; i < windows_.size() && !has_regions(); ++i)
      sum += estimate.of_window[i].max_deviation_j();
    return sum;
  }

  void set_usage(ChannelStudy& study, const Energy& energy, double peak_w) const {
    if (!std::isfinite(energy.joules) || !std::isfinite(energy.max_deviation_j())) {
      throw Error(study.track->channel.id + ": the readings cannot be fitted",
                  "check the column's unit and --sensor-model");
    }
    if (energy.joules <= 0 && study.result.model.offset_w > 0) {
      throw UsageError(study.track->channel.id + ": the model's offset is larger than the readings",
                       "check --sensor-model");
    }
    Usage& usage = study.result.usage;
    usage.energy = energy;
    usage.mean_w = energy.best_j() / window_.length();
    usage.peak_w = std::max(peak_w, energy.best_j() / window_.length());
  }

  void estimate_sparse_counter(const SparseCounter& counter) {
    constexpr double kMostLostPerReadS = 0.01;  // as reported for one RTX 4090
    std::optional<Energy> best;
    double highest_j = kForever;
    double lost_j = 0;
    for (const ChannelStudy* study : usable_) {
      const auto& found = study->estimate->of_window;
      const Energy energy = counter.energy(std::span(found).subspan(first_for_counter_));
      if (!best || energy.max_deviation_j() < best->max_deviation_j()) {
        best = energy;
        lost_j = counter.lost_j(std::span(found).subspan(first_for_counter_), kMostLostPerReadS);
      }
      if (study->unobserved_fraction() < 0.3) highest_j = std::min(highest_j, found[kTotal].high_j());
    }
    Energy energy = best.value_or(Energy{}).scaled(1 / sparse_study_->result.model.gain);
    energy.raw_j *= sparse_study_->result.model.gain;
    // Unless a profile or the power readings rule it out, each read may have cost the counter a little.
    if (sparse_study_->track->channel.model.source != ModelSource::kProfile ||
        sparse_study_->track->channel.poll_s > 1.01) {
      energy.above_j += std::clamp(highest_j - energy.high_j(), 0.0, lost_j);
    }
    sparse_study_->result.model.period_s = counter.period_s();
    set_usage(*sparse_study_, energy, 0);
    usable_.push_back(sparse_study_);
  }

  void conclude() {
    const Verdict verdict = cross_check(usable_, answer_.warnings);
    total_ = verdict.chosen;
    DeviceResult& device = answer_.device;
    device.channel = total_->track->channel.id;
    device.usage = total_->result.usage;
    device.usage.energy = verdict.energy;
    if (is_partial_ && answer_.complete) device.usage.mean_w = verdict.energy.best_j() / q_.window.length();
    for (const ChannelStudy* study : usable_)
      device.usage.peak_w = std::max(device.usage.peak_w, study->result.usage.peak_w);
    // A counter that is read often needs no undoing, and so shows the parts best too.
    if (total_->estimate && total_->is_counter()) shape_ = total_;
    find_idle(verdict.energy);

    // The parts come from the channel that tells them apart best, scaled so that they add up to the total.
    const ChannelEstimate& shape = *shape_->estimate;
    const double own_j = shape.of_window[kTotal].joules;
    const double factor = own_j > 0 && verdict.energy.joules > 0 ? verdict.energy.joules / own_j : 1;
    const auto part = [&](Energy energy) {
      energy.correlated_j = std::hypot(energy.correlated_j, (factor - 1) * energy.joules);
      energy.joules *= factor;
      return energy;
    };
    answer_.shape_model = shape_->result.model;
    answer_.edges_show = shape.model.refined;
    if (q_.timeline.has(Timing::kHost) && is_real_gpu()) {
      answer_.doubt_per_call_j = shape.model.follows_queue ? 0 : 2 * kQueueSdS * device.usage.peak_w.value_or(0);
      answer_.warnings.push_back(
          {WarningCode::kHostTiming, q_.device.id,
           shape.model.follows_queue
               ? "the regions were marked on the host, and are shifted to where the readings show their work"
               : "regions were marked on the host, and the readings do not show that their work ran within them",
           "wait for the GPU before each mark and use the _synced marks, or time the kernels with --kernels"});
    }
    device.from_counter = shape_->is_counter();
    std::ranges::transform(shape.of_query, std::back_inserter(answer_.of_query), part);
    for (std::size_t i = 0; i < activity_.size(); ++i) {
      TimeAndEnergy& sum = device.activity[activity_[i].second];
      sum.duration_s += activity_[i].first.length();
      sum.energy += part(shape.of_window[first_activity_ + i]);
    }
    for (std::size_t i = first_occurrence_; i < first_curve_point_; ++i)
      answer_.of_occurrence.push_back(part(shape.of_window[i]));
    for (std::size_t i = first_curve_point_; i < windows_.size(); ++i)
      device.curve.push_back({windows_[i], part(shape.of_window[i])});
    if (!device.curve.empty() && !shape_->is_counter()) note_highest_readings(*shape_->track->series, device.curve);
  }

  /// A fit smooths a short spike away, and a picture must still show it.
  void note_highest_readings(const Series& series, std::vector<CurvePoint>& curve) const {
    const double most_w = ceiling_w(q_.device);
    auto point = curve.begin();
    series.scan(window_, [&](const Sample& sample) {
      while (point + 1 != curve.end() && point->time.end <= sample.time) ++point;
      if (sample.value <= most_w) point->highest_reading_w = std::max(point->highest_reading_w, sample.value);
    });
  }

  [[nodiscard]] bool was_steady(const ChannelStudy& study) const {
    constexpr double kMostUnrest = 0.15;
    Interval range{kForever, -kForever};
    study.track->series->scan(windows_[kIdle], [&](const Sample& s) {
      range = {std::min(range.start, s.value), std::max(range.end, s.value)};
    });
    return study.is_counter() || range.length() <= kMostUnrest * range.end;
  }

  void find_idle(const Energy& gross) {
    const double idle_s = windows_[kIdle].length();
    if (idle_s <= 0 || total_->stuck || is_partial_) return;
    const ChannelStudy* best = shape_;
    for (const ChannelStudy* study : usable_) {
      if (study->estimate &&
          study->estimate->of_window[kIdle].max_deviation_j() < best->estimate->of_window[kIdle].max_deviation_j())
        best = study;
    }
    const Energy idle = best->estimate->of_window[kIdle];
    if (was_busy_before(q_.measurement, q_.device) || !was_steady(*best)) {
      answer_.warnings.push_back({WarningCode::kNotAtRest, q_.device.id,
                                  "it was not at rest before the command, so there is no figure above idle",
                                  "other work on it is counted in its energy too; wait until it is quiet"});
      return;
    }
    AboveIdle above{idle.best_j() / idle_s, gross, best->estimate->of_window[kAfter]};
    above.marginal += idle.scaled(-window_.length() / idle_s);
    above.after += idle.scaled(-windows_[kAfter].length() / idle_s);
    answer_.device.above_idle = above;
  }

  const DeviceQuery& q_;
  DeviceEstimate answer_;
  std::vector<ChannelStudy> studies_;
  std::vector<ChannelStudy*> usable_;
  ChannelStudy* total_ = nullptr;
  ChannelStudy* shape_ = nullptr;
  ChannelStudy* sparse_study_ = nullptr;
  std::optional<SparseCounter> sparse_;
  Interval window_;
  bool is_partial_ = false;
  std::vector<Interval> windows_;
  std::vector<std::pair<Interval, Activity>> activity_;
  std::size_t first_for_counter_ = 0;
  std::size_t first_activity_ = 0;
  std::size_t first_occurrence_ = 0;
  std::size_t first_curve_point_ = 0;
};

}  // namespace

DeviceEstimate analyze_device(const DeviceQuery& question) { return DeviceAnalysis(question).run(); }

}  // namespace truewatt
