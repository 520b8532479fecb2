#include "analysis/device/device_analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/device/channel_energy.hpp"
#include "analysis/device/channel_study.hpp"
#include "analysis/device/cross_check.hpp"
#include "analysis/device/curve.hpp"
#include "analysis/device/status.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/units.hpp"
#include "estimate/direct/sparse_counter.hpp"
#include "estimate/method.hpp"

namespace truewatt {
namespace {

constexpr double kWakingS = 0.3;
constexpr double kLeastOfIdle = 0.9;

class DeviceAnalysis {
 public:
  explicit DeviceAnalysis(const DeviceQuery& query) : query_(query) { out_.device.device = query.device; }

  DeviceEstimate run() && {
    for (const Track& track : query_.measurement.tracks) {
      if (track.channel.device == query_.device.id && !is_status(track.channel.quantity)) {
        studies_.emplace_back(query_.measurement, query_.device, track);
      }
    }
    summarize_status(query_.measurement, query_.window, out_.device, out_.warnings);
    if (choose_window()) {
      settle_silences();
      plan_windows();
      estimate_channels();
      conclude();
    } else {
      take_snapshot();
    }
    for (const ChannelStudy& study : studies_) {
      if (study.track->series->size() == 0 && query_.measurement.find(query_.device.id, Quantity::kAsleep) != nullptr)
        continue;
      const bool matters = &study == total_ || (&study == shape_ && query_.has_regions());
      warn_about_channel(study, matters, total_ != nullptr && total_ != &study && !total_->is_part_time(),
                         out_.warnings);
      out_.channels.push_back(study.result);
    }
    return std::move(out_);
  }

 private:
  /// As much of the total's window as any channel speaks for.
  bool choose_window() {
    for (ChannelStudy& study : studies_) {
      const Interval covered = study.covered(query_.window);
      if (study.is_usable() && covered.length() > window_.length()) window_ = covered;
    }
    for (ChannelStudy& study : studies_) {
      if (study.is_usable() && window_.length() > 0 && study.covered(window_).length() == window_.length())
        usable_.push_back(&study);
    }
    windows_.is_partial = !usable_.empty() && window_.length() < query_.window.length();
    if (windows_.is_partial &&
        (window_.end < query_.window.end || window_.start > woke_at(query_.measurement, query_.device) + kWakingS)) {
      out_.complete = false;
      out_.read = window_;
      out_.warnings.push_back({WarningCode::kIncomplete, query_.device.id,
                               fmt::format("it was read for only {} of {}, and its figure covers only that",
                                           format_duration(window_.length()), format_duration(query_.window.length())),
                               "check whether the device or its logger failed"});
    }
    return !usable_.empty();
  }

  /// Time is left out only if no channel tells of it, and nothing is asked about it.
  void settle_silences() {
    for (ChannelStudy* study : usable_) {
      std::erase_if(study->silences, [&](Interval silence) {
        const auto is_silent = [&](const ChannelStudy* other) {
          return other->silent_s(silence) > silence.length() / 2;
        };
        const bool holds_marks =
            query_.has_regions() && query_.timeline.changes_in(silence.widened(-silence.length() / 20)) > 0;
        const bool is_asked_about = holds_marks || (silence.start <= window_.start && silence.end >= window_.end);
        return study->rules.steps == Steps::kPolled &&
               (is_asked_about ||
                !std::ranges::all_of(usable_, [&](auto* other) { return other == study || is_silent(other); }));
      });
    }
    const double silent_s = usable_.front()->silent_s(window_);
    if (silent_s == 0) return;
    if (silent_s >= window_.length())
      throw Error(query_.device.id + " has no reading between --from and --to", "choose a time in which it was logged");
    out_.complete = false;
    out_.warnings.push_back(
        {WarningCode::kIncomplete, query_.device.id,
         fmt::format(
             "it has no readings for {} of {}, so its logger is taken to have been off, and that time is left out",
             format_duration(silent_s), format_duration(window_.length())),
         "give --gaps hold if the reading stood still, or --gaps bridge if the work went on"});
  }

  void take_snapshot() {
    for (ChannelStudy& study : studies_) {
      if (study.is_counter() || study.health.polls != 1 || !study.health.any_nonzero || query_.measurement.command)
        continue;
      const SensorModel& model = study.result.model;
      study.result.usage.mean_w = study.result.usage.peak_w = (study.health.last_value - model.offset_w) / model.gain;
      out_.device.channel = study.track->channel.id;
      out_.device.usage = study.result.usage;
    }
  }

  void plan_windows() {
    const auto power = std::ranges::find_if(usable_, [](auto* study) { return !study->is_counter(); });
    quickest_ = power != usable_.end() ? *power : usable_.front();
    Interval idle;
    Interval lead;
    Interval after;
    if (const auto command = query_.measurement.lone_command()) {
      // The last update's worth before the command may share its reading with the command's start.
      const double shared_s = quickest_->is_counter() ? 0 : quickest_->result.model.period_s;
      lead = {command->start - shared_s, command->start};
      idle = {std::min(quickest_->health.span.start, command->start) - shared_s, lead.start};
      if (!windows_.is_partial) after = {command->end, std::max(command->end, quickest_->health.span.end)};
    }
    QuerySet& queries = windows_.queries;
    windows_.total = queries.add(window_);
    windows_.idle = queries.add(idle);
    windows_.lead = queries.add(lead);
    windows_.after = queries.add(after);
    const auto sparse = std::ranges::find_if(usable_, [&](const ChannelStudy* study) {
      return choose_method(study->track->channel, power != usable_.end()) == Method::kSparseCounter;
    });
    if (sparse != usable_.end()) {
      sparse_study_ = *sparse;
      usable_.erase(sparse);
      sparse_ = SparseCounter::over(*sparse_study_->track->series, window_, sparse_study_->result.model.period_s,
                                    sparse_study_->health.breaks);
      if (sparse_) windows_.for_counter = queries.add(sparse_->needed());
    }
    std::vector<Interval> stretches;
    for (const auto& [stretch, activity] : split_by_activity(query_.measurement, query_.device, window_)) {
      stretches.push_back(stretch);
      activity_.emplace_back(activity, stretch.length());
    }
    windows_.activity = queries.add(stretches);
  }

  void estimate_channels() {
    for (ChannelStudy* study : usable_) of_occurrence_[study] = estimate_study(*study, query_, windows_);
    shape_ = *std::ranges::min_element(usable_, {}, [&](const ChannelStudy* study) {
      const bool is_misplaced = query_.mark_timing() == MarkTiming::kQueued && !study->estimate->model.follows_queue();
      return std::pair(is_misplaced, vagueness(*study->estimate));
    });
    if (!sparse_) return;
    estimate_sparse_study(*sparse_study_, *sparse_, usable_, windows_);
    usable_.push_back(sparse_study_);
  }

  /// How poorly a channel resolves the regions, or without any, the window.
  [[nodiscard]] double vagueness(const ChannelEstimate& estimate) const {
    if (!query_.has_regions()) return estimate[windows_.total].max_deviation_j();
    double sum = 0;
    for (const Energy& energy : estimate.of_query) sum += energy.max_deviation_j();
    return sum;
  }

  void conclude() {
    const Verdict verdict = cross_check(usable_, out_.warnings);
    total_ = verdict.chosen;
    DeviceResult& device = out_.device;
    device.channel = total_->track->channel.id;
    device.usage = total_->result.usage;
    device.usage.energy = verdict.energy;
    if (windows_.is_partial && out_.complete) device.usage.mean_w = verdict.energy.best_j() / query_.window.length();
    for (const ChannelStudy* study : usable_)
      device.usage.peak_w = std::max(device.usage.peak_w, study->result.usage.peak_w);
    // A counter that is read often needs no undoing, and so shows the parts best too.
    if (total_->estimate && total_->is_counter()) shape_ = total_;
    find_idle(verdict.energy);

    take_parts(verdict.energy);
    if (!query_.options.curve) return;
    // Without regions, it takes the curve itself to tell which channel resolves it best.
    std::vector<const ChannelStudy*> sources{shape_};
    if (!query_.has_regions() && !shape_->is_counter()) {
      sources.clear();
      std::ranges::copy_if(usable_, std::back_inserter(sources),
                           [](auto* study) { return study->estimate.has_value(); });
    }
    device.curve = curve_of(sources, *quickest_, verdict.energy, query_, windows_);
  }

  /// How far work may lie from its marks, once they are moved. Readings that stay unexplained show an uneven queue.
  [[nodiscard]] double misplacement_s(const ChannelEstimate& shape) const {
    constexpr double kUnevenResidual = 0.03;  // of peak power
    if (!shape.model.follows_queue()) return kQueueSdS;
    const SensorModelEstimate& fitted = shape.model.candidates.front();
    const double shift_s = std::abs(shape.shift_s());
    // One stretch serves all regions, and each may well have its own.
    return shape.stretch * query_.timeline.mean_segment_s(window_) / 4 +
           std::min(shift_s, kQueueSdS) *
               std::min(square(fitted.residual_rms_w / (kUnevenResidual * shape.peak_w)), 1.0);
  }

  /// They come from the channel that tells them apart best.
  void take_parts(const Energy& total) {
    DeviceResult& device = out_.device;
    const ChannelEstimate& shape = *shape_->estimate;
    const double own_j = shape[windows_.total].joules;
    const double factor = own_j > 0 && total.joules > 0 ? total.joules / own_j : 1;
    out_.shape_model = shape_->result.model;
    out_.resolution_s = std::max(out_.shape_model.width_s(), shape.age_range_s);
    out_.edges_show = shape.model.refined();
    if (query_.has_host_marks()) {
      out_.stretch = shape.stretch;
      out_.host_mark_j = 2 * misplacement_s(shape) * device.usage.peak_w.value_or(0);
      out_.warnings.push_back(
          {WarningCode::kHostTiming, query_.device.id,
           shape.model.follows_queue()
               ? "the regions were marked on the host, and are shifted to where the readings show their work"
               : "regions were marked on the host, and the readings do not show that their work ran within them",
           "wait for the GPU before each mark and use the _synced marks, or time the kernels with --kernels"});
    }
    device.from_counter = shape_->is_counter();
    for (const Energy& energy : shape.of_query) out_.of_query.push_back(rescaled(energy, factor));
    for (const Energy& energy : of_occurrence_[shape_])
      out_.of_occurrence.push_back(rescaled(energy, factor).without_sources());
    for (std::size_t i = 0; i < activity_.size(); ++i) {
      TimeAndEnergy& sum = device.activity[activity_[i].first];
      sum.duration_s += activity_[i].second;
      sum.energy += rescaled(shape[windows_.activity][i], factor);
    }
    if (!std::ranges::all_of(device.activity,
                             [&](auto& entry) { return entry.first == Activity::kWork || was_at_rest(entry.first); }))
      device.activity.clear();
  }

  /// Utilisation describes a moment, and is polled seldom. Readings far above their own floor show work that it missed.
  [[nodiscard]] bool was_at_rest(Activity activity) const {
    constexpr double kMostAboveFloor = 1.5;
    constexpr double kLongestLagS = 1;  // of the readings behind the work
    double sum_w = 0;
    double floor_w = kForever;
    double count = 0;
    for (std::size_t i = 0; i < activity_.size() && !quickest_->is_counter(); ++i) {
      Interval stretch = windows_.queries.windows()[windows_.activity.first + i];
      if (stretch.length() > 3 * kLongestLagS) stretch.start += kLongestLagS;
      if (activity_[i].first == activity)
        quickest_->track->series->scan(stretch, [&](const Sample& s) {
          if (!quickest_->rules.range.holds(s.value)) return;
          sum_w += s.value;
          floor_w = std::min(floor_w, s.value);
          ++count;
        });
    }
    return count == 0 || sum_w / count <= kMostAboveFloor * floor_w;
  }

  [[nodiscard]] bool was_steady(const ChannelStudy& study) const {
    constexpr double kMostVariation = 0.15;
    Interval range{kForever, -kForever};
    study.track->series->scan({windows_.queries[windows_.idle].start, windows_.queries[windows_.lead].end},
                              [&](const Sample& s) {
                                range = {std::min(range.start, s.value), std::max(range.end, s.value)};
                              });
    return study.is_counter() || range.length() <= kMostVariation * range.end;
  }

  void find_idle(const Energy& gross) {
    const double idle_s = windows_.queries[windows_.idle].length();
    if (idle_s <= 0 || total_->stuck || windows_.is_partial) return;
    const ChannelStudy* best = shape_;
    for (const ChannelStudy* study : usable_) {
      if (study->estimate &&
          (*study->estimate)[windows_.idle].max_deviation_j() < (*best->estimate)[windows_.idle].max_deviation_j())
        best = study;
    }
    const Energy idle = (*best->estimate)[windows_.idle];
    // A device that draws less during the command than before it had yet to come to rest.
    const bool fell = gross.high_j() < kLeastOfIdle * idle.low_j() * window_.length() / idle_s;
    if (fell || was_busy_before(query_.measurement, query_.device) || !was_steady(*best)) {
      out_.warnings.push_back({WarningCode::kNotAtRest, query_.device.id,
                               "it was not at rest before the command, so there is no figure above idle",
                               "other work on it is counted in its energy too; wait until it is quiet"});
      return;
    }
    AboveIdle above{idle.best_j() / idle_s, gross, (*best->estimate)[windows_.after]};
    above.marginal += idle.scaled(-window_.length() / idle_s);
    above.after += idle.scaled(-windows_.queries[windows_.after].length() / idle_s);
    out_.device.above_idle = above;
  }

  const DeviceQuery& query_;
  DeviceEstimate out_;
  std::vector<ChannelStudy> studies_;
  std::vector<ChannelStudy*> usable_;
  ChannelStudy* total_ = nullptr;
  ChannelStudy* shape_ = nullptr;
  ChannelStudy* sparse_study_ = nullptr;
  std::optional<SparseCounter> sparse_;
  Interval window_;
  ChannelStudy* quickest_ = nullptr;
  DeviceWindows windows_;
  std::vector<std::pair<Activity, double>> activity_;  // with its length
  std::map<const ChannelStudy*, std::vector<Energy>> of_occurrence_;
};

}  // namespace

DeviceEstimate analyze_device(const DeviceQuery& query) { return DeviceAnalysis(query).run(); }

}  // namespace truewatt
