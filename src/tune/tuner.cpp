#include "tune/tuner.hpp"

#include <utility>

#include "core/base/statistics.hpp"
#include "tune/policy/savings.hpp"

namespace truewatt {
namespace {

/// So many steps in a row show a change of pace.
constexpr std::size_t kStepsOfChange = 3;

}  // namespace

Tuner::Tuner(Plant& plant, double most_slowdown, double shortest_stretch_s)
    : plant_(plant),
      policy_(plant.deepest(), most_slowdown),
      most_slowdown_(most_slowdown),
      shortest_stretch_s_(shortest_stretch_s),
      setting_(policy_.original()) {}

/// A long run can afford to change its settings less often.
double Tuner::wanted_length_s(double now) const {
  constexpr double kLongestS = 5;
  constexpr double kOfRun = 0.002;
  return std::max({shortest_stretch_s_, plant_.settling_s() + plant_.response_s() + shortest_stretch_s_ / 3,
                   std::min(kOfRun * now, kLongestS)});
}

std::span<const Tuner::Taken> Tuner::settled(std::size_t count) const {
  const auto all = std::span(steps_).first(count);
  return {std::ranges::find_if(all, &Taken::is_settled), all.end()};
}

bool Tuner::has_changed_pace() const {
  constexpr double kLeastChange = 0.08;
  constexpr double kSds = 3.5;
  constexpr std::size_t kMostCompared = 30;
  const auto steps = settled(steps_.size());
  if (steps.size() < 3 * kStepsOfChange || pattern_.cycle > 1) return false;
  std::vector<double> earlier;
  for (const Taken& one : steps.first(std::min(steps.size() - kStepsOfChange, kMostCompared)))
    earlier.push_back(std::log(one.pace_s));
  const double usual = median(earlier);
  const double room = std::max(kLeastChange, kSds * std::max(standard_deviation(earlier), pattern_.sd));
  const auto last = steps.last(kStepsOfChange);
  return std::ranges::all_of(last, [&](auto& one) { return std::log(one.pace_s) > usual + room; }) ||
         std::ranges::all_of(last, [&](auto& one) { return std::log(one.pace_s) < usual - room; });
}

void Tuner::end_stretch(std::size_t count, bool is_late) {
  if (count == 0) return;
  Stretch stretch{setting_, name_.value_or(0), {steps_.front().time.start, steps_[count - 1].time.end}};
  const auto mean_pace = [](std::span<const Taken> steps, double& all) {
    double sum = 0;
    for (const Taken& one : steps) std::tie(sum, all) = std::pair(sum + one.count * one.pace_s, all + one.count);
    return sum / all;
  };
  stretch.pace_s = mean_pace(std::span(steps_).first(count), stretch.steps);
  stretch.is_late = is_late;
  pattern_ = rhythms_[stretch.name].pattern();
  auto steps = settled(count);
  steps = steps.last(steps.size() - steps.size() % pattern_.cycle);
  // In a cycle, power must be taken over the same steps as time.
  const double from = pattern_.cycle > 1 && !steps.empty() ? steps.front().time.start - plant_.response_s() : -kForever;
  stretch.watts = plant_.watts({std::max({stretch.time.start, settled_at_, from}), stretch.time.end});
  const double root = std::sqrt(static_cast<double>(steps.size()));
  if (pattern_.sd > 2 * Rhythm::kWantedSd * std::max(root, 1.0) || (steps.empty() && pattern_.cycle > 1)) {
    stretch.steps = 0;  // too few to tell what they stand for
  } else if (!steps.empty() && stretch.watts > 0) {
    double all = 0;
    const double pace_s = mean_pace(steps, all);
    std::vector<double> paces;
    for (const Taken& one : steps) paces.push_back(one.pace_s / pace_s);
    const double sampled_s = stretch.time.end - steps.front().time.start;
    stretch.sample = {pace_s, std::max(pattern_.cycle > 1 ? 0 : standard_deviation(paces), pattern_.sd) / root,
                      stretch.watts.value_or(0) * sampled_s / all, pattern_.cycle};
    if (pattern_.cycle > 1)
      std::tie(stretch.steps, stretch.pace_s) = std::pair(all * stretch.time.length() / sampled_s, pace_s);
  }
  policy_.observe(std::move(stretch));
  steps_.erase(steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(count));
}

void Tuner::start_stretch(int name, Rungs setting, double now) {
  if (std::exchange(name_, name) != name) pattern_ = rhythms_[name].pattern();
  looked_at_ = 0;
  if (!plant_.apply(setting)) {
    policy_.forbid_clock();
    setting = policy_.original();
  }
  if (std::exchange(setting_, setting) == setting) return;
  settled_at_ = now + plant_.settling_s();
  has_just_changed_ = true;
}

/// Nothing is known of what ran from the last step `until` then.
void Tuner::break_off(double until, double now) {
  if (!name_) return;
  end_stretch(steps_.size());
  policy_.observe({setting_, *name_, {last_end_.value_or(until), until}});
  start_stretch(*name_, policy_.original(), now);
  name_.reset();
}

void Tuner::take(const Step& step, double now) {
  const Interval time{last_end_.value_or(step.end), step.end};
  if (time.length() < 0 || (last_end_ && time.length() == 0)) return;
  const bool is_in_rhythm = time.length() > 0 && time.length() <= rhythms_[step.name].longest_wait_s();
  if (name_ != step.name || !is_in_rhythm) break_off(step.end, now);
  if (time.length() > 0) rhythms_[step.name].add(time.length(), step.count);
  last_end_ = step.end;
  // The first step under a new setting ends earlier or later for good, even in a job whose pace is set by its loader.
  // Among steps of other names it may be the only one, and then it counts if it is long.
  const bool follows_own = std::exchange(last_name_, step.name) == step.name;
  const bool is_first = std::exchange(has_just_changed_, false);
  if (!name_) return start_stretch(step.name, policy_.original(), now);
  steps_.push_back({time, step.count, step.pace_s.value_or(time.length() / step.count),
                    !(is_first && follows_own) && time.start + 0.15 * time.length() >= settled_at_});
  if (!has_changed_pace()) return;
  end_stretch(steps_.size() - kStepsOfChange);
  end_stretch(steps_.size());
  start_stretch(step.name, policy_.original(), now);
}

bool Tuner::has_enough_steps(double length_s) {
  if (steps_.empty()) return false;
  const Interval time{steps_.front().time.start, steps_.back().time.end};
  const std::size_t count = settled(steps_.size()).size();
  if (time.length() < length_s) return false;
  // A tuned stretch keeps the length for which there was room in the budget. A control follows what its steps show.
  if (setting_.is_original() && count > looked_at_ + looked_at_ / 8) {
    pattern_ = rhythms_[name_.value_or(0)].pattern();
    looked_at_ = count;
  }
  return count >= pattern_.steps_needed() &&
         (plant_.watts({std::max(time.start, settled_at_), time.end}) || time.length() > 10 * length_s);
}

void Tuner::advance(const News& news) {
  const double now = news.now;
  for (const Step& step : news.steps) take(step, now);
  if (!name_ || !last_end_) return;
  const int name = news.running.value_or(*name_);
  if (now - *last_end_ > rhythms_[name].longest_wait_s()) return break_off(now, now);
  const double length_s = wanted_length_s(now);
  const bool must_rise = news.is_late && !setting_.is_original();
  const bool is_enough = !news.steps.empty() && has_enough_steps(length_s);
  if (name == *name_ && !must_rise && !is_enough) return;
  end_stretch(steps_.size(), must_rise);
  const Rhythm::Pattern next = name == *name_ ? pattern_ : rhythms_[name].pattern();
  const double expected_s = std::max(length_s, static_cast<double>(next.steps_needed() + 1) * next.step_s);
  start_stretch(name, news.is_late || news.must_wait ? policy_.original() : policy_.choose(name, now, expected_s), now);
}

void Tuner::give_up(double now) {
  end_stretch(steps_.size());
  if (const auto name = std::exchange(name_, {}))
    policy_.observe({setting_, *name, {std::min(last_end_.value_or(now), now), now}});
}

Receipt Tuner::finish(double now, double used_j, const std::function<std::string(int)>& region_of) {
  constexpr double kLeastShown = 0.03;
  give_up(now);
  Receipt receipt{.duration_s = now, .most_slowdown = most_slowdown_};
  add_savings(policy_, used_j, receipt);
  if (receipt.saved.low > 0) receipt.limit_options = plant_.describe(policy_.best_for_whole_run()).limit_options;
  for (const Phase& phase : policy_.phases()) {
    const std::size_t best = phase.best_to_hold();
    const Plant::Words words = plant_.describe(phase.arms[best].setting);
    Receipt::Phase& shown = receipt.phases.emplace_back(
        Receipt::Phase{region_of(phase.name), phase.seconds(), phase.pace_s(), words.setting,
                       best == 0 ? "" : words.limit_options, phase.outlook(best).saving, phase.outlook(best).slowdown});
    std::map<std::string, double> shares;  // two rungs can come to one clock
    for (const Phase::Arm& arm : phase.arms) {
      if (arm.seconds > kLeastShown * phase.seconds())
        shares[plant_.describe(arm.setting).setting] += arm.seconds / phase.seconds();
    }
    for (const auto& [setting, share] : shares) shown.used.push_back({setting, share});
    std::ranges::stable_sort(shown.used, std::greater{}, &Receipt::Use::time_share);
  }
  std::ranges::stable_sort(receipt.phases, std::greater{}, &Receipt::Phase::duration_s);
  return receipt;
}

}  // namespace truewatt
