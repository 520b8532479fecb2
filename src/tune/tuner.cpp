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

double Tuner::longest_wait_s(int name) const {
  constexpr double kHiccupS = 0.1;
  const auto waits = recent_waits_.find(name);
  return waits == recent_waits_.end() ? 0 : kHiccupS + 3 * quantile({waits->second.begin(), waits->second.end()}, 0.9);
}

/// A long step counts even if its very start came before that.
std::span<const Tuner::Taken> Tuner::settled(std::size_t count) const {
  const auto all = std::span(steps_).first(count);
  return {std::ranges::find_if(
              all, [&](const Taken& one) { return one.time.start + 0.15 * one.time.length() >= settled_at_; }),
          all.end()};
}

bool Tuner::has_changed_pace() const {
  constexpr double kLeastChange = 0.08;
  constexpr double kSds = 3.5;
  constexpr std::size_t kMostCompared = 30;
  const auto steps = settled(steps_.size());
  if (steps.size() < 3 * kStepsOfChange) return false;
  std::vector<double> earlier;
  for (const Taken& one : steps.first(std::min(steps.size() - kStepsOfChange, kMostCompared)))
    earlier.push_back(std::log(one.pace_s));
  const double usual = median(earlier);
  const double room = std::max(kLeastChange, kSds * standard_deviation(earlier));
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
  stretch.watts = plant_.watts({std::max(stretch.time.start, settled_at_), stretch.time.end});
  if (const auto steps = settled(count); !steps.empty() && stretch.watts > 0) {
    double all = 0;
    const double pace_s = mean_pace(steps, all);
    std::vector<double> paces;
    for (const Taken& one : steps) paces.push_back(one.pace_s / pace_s);
    stretch.sample = {pace_s, standard_deviation(paces) / std::sqrt(static_cast<double>(paces.size())),
                      stretch.watts.value_or(0) * (stretch.time.end - steps.front().time.start) / all};
  }
  policy_.observe(std::move(stretch));
  steps_.erase(steps_.begin(), steps_.begin() + static_cast<std::ptrdiff_t>(count));
}

void Tuner::start_stretch(int name, Rungs setting, double now) {
  name_ = name;
  if (!plant_.apply(setting)) {
    policy_.forbid_clock();
    setting = policy_.original();
  }
  if (std::exchange(setting_, setting) != setting) settled_at_ = now + plant_.settling_s();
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
  constexpr std::size_t kRecentWaits = 16;
  const Interval time{last_end_.value_or(step.end), step.end};
  if (time.length() < 0 || (last_end_ && time.length() == 0)) return;
  const bool is_in_rhythm = time.length() > 0 && time.length() <= longest_wait_s(step.name);
  if (name_ != step.name || !is_in_rhythm) break_off(step.end, now);
  if (time.length() > 0) {
    std::deque<double>& waits = recent_waits_[step.name];
    waits.push_back(time.length());
    if (waits.size() > kRecentWaits) waits.pop_front();
  }
  last_end_ = step.end;
  if (!name_) return start_stretch(step.name, policy_.original(), now);
  steps_.push_back({time, step.count, step.pace_s.value_or(time.length() / step.count)});
  if (!has_changed_pace()) return;
  end_stretch(steps_.size() - kStepsOfChange);
  end_stretch(steps_.size());
  start_stretch(step.name, policy_.original(), now);
}

void Tuner::advance(const News& news) {
  const double now = news.now;
  for (const Step& step : news.steps) take(step, now);
  if (!name_ || !last_end_) return;
  const int name = news.running.value_or(*name_);
  if (now - *last_end_ > longest_wait_s(name)) return break_off(now, now);
  const double length_s = wanted_length_s(now);
  const bool must_rise = news.is_late && !setting_.is_original();
  const bool is_enough = !news.steps.empty() && !settled(steps_.size()).empty() &&
                         *last_end_ - steps_.front().time.start >= length_s &&
                         (plant_.watts({std::max(steps_.front().time.start, settled_at_), *last_end_}) ||
                          *last_end_ - steps_.front().time.start > 10 * length_s);
  if (name == *name_ && !must_rise && !is_enough) return;
  end_stretch(steps_.size(), must_rise);
  const double expected_s = std::max(length_s, longest_wait_s(name) / 3);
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
  for (const Phase& phase : policy_.phases()) {
    const std::size_t best = phase.best_to_hold();
    const Plant::Words words = plant_.describe(phase.arms[best].setting);
    Receipt::Phase& shown = receipt.phases.emplace_back(
        Receipt::Phase{region_of(phase.name), phase.seconds(), phase.pace_s(), words.setting,
                       best == 0 ? "" : words.limit_options, phase.outlook(best).saving, phase.outlook(best).slowdown});
    for (const Phase::Arm& arm : phase.arms) {
      if (arm.seconds > kLeastShown * phase.seconds())
        shown.used.push_back({plant_.describe(arm.setting).setting, arm.seconds / phase.seconds()});
    }
    std::ranges::stable_sort(shown.used, std::greater{}, &Receipt::Use::time_share);
  }
  std::ranges::stable_sort(receipt.phases, std::greater{}, &Receipt::Phase::duration_s);
  return receipt;
}

}  // namespace truewatt
