#include "tune/policy/savings.hpp"

#include <utility>
#include "core/base/statistics.hpp"
#include "estimate/options.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

/// Joules saved, or seconds lost.
struct Tally {
  double sum = 0;
  double variance = 0;
  Interval bounds;  // of errors that do not average out

  void allow(Interval more) { bounds = {bounds.start + more.start, bounds.end + more.end}; }
  void add_within(double best, Interval range) {
    sum += best;
    allow(range.reaching(best).moved(-best));
  }
  void add_between(double one, double other) {
    sum += (one + other) / 2;
    allow(Interval{}.widened(std::abs(one - other) / 2));
  }
};

struct Control {
  double time;
  Stretch::Sample sample;
  double stands_for_s = 0;
  double stands_for_j = 0;
};

struct Baseline {
  std::vector<Control> controls;
  double squares_s = 0;  // of the tuned stretches
  double squares_j = 0;

  Control& nearest(double time) {
    const auto after = std::ranges::lower_bound(controls, time, {}, &Control::time);
    return after == controls.end() || (after != controls.begin() && time - after[-1].time < after->time - time)
               ? after[-1]
               : *after;
  }

  /// From successive differences, which drift does not inflate. What all stretches show counts as two more.
  [[nodiscard]] double relative_variance(double Stretch::Sample::*quantity, double of_all_stretches) const {
    double squares = 2 * of_all_stretches;
    for (std::size_t i = 1; i < controls.size(); ++i)
      squares += square(std::log(controls[i].sample.*quantity / controls[i - 1].sample.*quantity)) / 2;
    const auto freedom = static_cast<double>(controls.size() + 1);
    return squares / freedom * square(student_t95(freedom) / kZ95);
  }
};

}  // namespace

void add_savings(const Policy& policy, double used_j, Receipt& receipt) {
  // So sure must a saving be before its interval leaves out 0, as the policy has picked whatever looked best.
  constexpr double kSureSds = 4;
  constexpr double kWidestRung = 1.5;  // against the usual one, as caps are round numbers
  constexpr int kNearPhases = 16;
  std::vector<Baseline> baselines(policy.phases().size());
  // A control that happens to be quick makes the budget look short, and so is followed by more. Lest that bias the
  // baseline, only the first of a row counts.
  int in_row = FiledStretch::kNoPhase;
  for (const FiledStretch& entry : policy.entries()) {
    const bool is_first = std::exchange(in_row, entry.is_control ? entry.phase : FiledStretch::kNoPhase) != entry.phase;
    if (entry.is_control && is_first && entry.stretch.sample)
      baselines[entry.phase].controls.push_back({entry.stretch.time.middle(), *entry.stretch.sample});
    receipt.control_stretches += entry.is_control ? 1 : 0;
    receipt.steps += entry.stretch.steps;
  }
  Tally saved;
  Tally lost;
  for (const auto& [stretch, phase, next_phase, is_control, expected] : policy.entries()) {
    if (phase == FiledStretch::kNoPhase || (stretch.setting.is_original() && !is_control)) continue;
    const double seconds = stretch.time.length();
    Baseline& baseline = baselines[phase];
    Control& control = baseline.nearest(stretch.time.middle());
    const double joules = seconds * stretch.watts.value_or(used_j / receipt.duration_s);
    if (stretch.steps == 0) {
      // Anything may have run: nothing, or work that needs all that the setting withholds.
      const double most = most_lost(stretch.setting);
      lost.add_within(seconds * expected.slowdown, {0, seconds * most});
      const double most_withheld = std::min(kWidestRung * most, 0.9);
      saved.add_within(0, {-joules * most, joules * most_withheld / (1 - most_withheld)});
      continue;
    }
    if (next_phase != phase || !stretch.watts) {
      // It may have been of either phase, or of work that the setting does not touch.
      const double own_lost = std::min(plausibly_lost(stretch, control.sample.pace_s), most_lost(stretch.setting));
      const bool has_next = next_phase != FiledStretch::kNoPhase;
      const double other_lost =
          has_next ? plausibly_lost(stretch, baselines[next_phase].nearest(stretch.time.middle()).sample.pace_s) : 0;
      lost.add_between(seconds * own_lost, seconds * other_lost);
      const double other_w = policy.phases()[has_next ? next_phase : phase].watts();
      const double other_j = has_next && stretch.sample
                                 ? stretch.steps * stretch.pace_s * (1 - other_lost) * other_w - joules
                                 : -joules * own_lost;
      saved.add_between(joules * expected.saving / (1 - expected.saving), std::clamp(other_j, -joules, joules));
      continue;
    }
    const Stretch::Sample& untuned = is_control && stretch.sample ? *stretch.sample : control.sample;
    const double unslowed_s = seconds * untuned.pace_s / stretch.pace_s;
    const double untuned_j = stretch.steps * untuned.step_j;
    lost.sum += seconds - unslowed_s;
    saved.sum += untuned_j - seconds * *stretch.watts;
    if (is_control) continue;
    saved.allow(Interval{}.widened(kEstimator.priors.power_nonlinearity * untuned_j));
    // It may have been of another phase that looks the same under its setting.
    Interval more_j;
    Interval more_s;
    for (std::size_t other = std::max(phase, kNearPhases) - kNearPhases;
         other < std::min<std::size_t>(phase + kNearPhases, baselines.size()); ++other) {
      const Phase& rival = policy.phases()[other];
      if (std::cmp_equal(other, phase) || rival.name != stretch.name || !stretch.sample ||
          !rival.could_give(stretch.setting, *stretch.sample))
        continue;
      const Stretch::Sample& theirs = baselines[other].nearest(stretch.time.middle()).sample;
      more_j = more_j.reaching(stretch.steps * theirs.step_j - untuned_j);
      more_s = more_s.reaching(unslowed_s - seconds * theirs.pace_s / stretch.pace_s);
    }
    saved.allow(more_j);
    lost.allow(more_s);
    control.stands_for_s += unslowed_s;
    control.stands_for_j += untuned_j;
    baseline.squares_s += square(unslowed_s);
    baseline.squares_j += square(untuned_j);
  }
  for (std::size_t i = 0; i < baselines.size(); ++i) {
    Baseline& baseline = baselines[i];
    double of_time = policy.phases()[i].time().noise_variance();
    double of_steps = 0;
    for (const Control& control : baseline.controls) {
      of_steps += square(control.sample.pace_sd) / static_cast<double>(baseline.controls.size());
      baseline.squares_s += square(control.stands_for_s);
      baseline.squares_j += square(control.stands_for_j);
    }
    of_time = std::max(of_time, of_steps);
    lost.variance += baseline.squares_s * baseline.relative_variance(&Stretch::Sample::pace_s, of_time);
    saved.variance +=
        baseline.squares_j *
        baseline.relative_variance(&Stretch::Sample::step_j, of_time + policy.phases()[i].power().noise_variance());
  }
  const auto as_share = [](const Tally& tally, const auto& share_of) {
    const double reach = kZ95 * std::sqrt(tally.variance);
    return Share{share_of(tally.sum), share_of(tally.sum - reach + tally.bounds.start),
                 share_of(tally.sum + reach + tally.bounds.end)};
  };
  receipt.saved_j = saved.sum;
  receipt.saved =
      as_share(saved, [&](double joules) { return joules == 0 ? 0 : joules / std::max(used_j + joules, used_j / 10); });
  receipt.slowdown = as_share(lost, [&](double seconds) {
    return seconds == 0 ? 0 : seconds / std::max(receipt.duration_s - seconds, receipt.duration_s / 10);
  });
  if (saved.sum + saved.bounds.start < kSureSds * std::sqrt(saved.variance))
    receipt.saved.low = std::min(receipt.saved.low, 0.0);
}

}  // namespace truewatt
