#include "estimate/sampling/polls.hpp"

#include <algorithm>
#include <cmath>

#include <bit>
#include <utility>
#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// A counter's faulty poll is one that lies outside its neighbours.
bool is_impossible(const Samples& polls, std::size_t i, const PollRules& rules) {
  const double value = polls[i].value;
  const bool has_neighbours = i > 0 && i + 1 < polls.size();
  if (rules.counter) {
    if (!has_neighbours || rules.wrap_j > 0) return false;
    const double before = polls[i - 1].value;
    const double after = polls[i + 1].value;
    return after >= before && (value < before || value > after);
  }
  const bool is_lone = has_neighbours && polls[i - 1].value > 0 && polls[i + 1].value > 0 &&
                       polls[i + 1].time - polls[i - 1].time < 2 * kShortestOutageS;
  return !rules.range.holds(value, is_lone);
}

bool are_all_usual(const Samples& polls, double most_w) {
  if (polls.empty()) return true;
  // Without a branch, so that it is vectorised: each of these differences is negative for a usual poll.
  const auto bits = [](double x) { return std::bit_cast<std::int64_t>(x); };
  const auto of_value = [&](double watts) { return bits(0.0 - watts) & bits(watts - most_w); };
  std::int64_t signs = of_value(polls.front().value);
  for (std::size_t i = 1; i < polls.size(); ++i)
    signs &= bits(polls[i - 1].time - polls[i].time) & of_value(polls[i].value);
  return signs < 0;
}

/// A rate that the counter's ordinary steps seldom pass.
double usual_high_watts(const Samples& polls) {
  std::vector<double> rates;
  for (std::size_t i = 1; i < polls.size(); ++i) {
    const double step = polls[i].value - polls[i - 1].value;
    if (step > 0) rates.push_back(step / (polls[i].time - polls[i - 1].time));
  }
  return quantile(std::move(rates), 0.75);
}

void unwrap(CleanPolls& clean, const PollRules& rules) {
  Samples& polls = clean.samples;
  if (polls.empty()) return;
  const double usual_w = rules.wrap_j > 0 ? usual_high_watts(polls) : 0;
  double previous = polls.front().value;
  double last_rise = polls.front().time;
  polls.front().value = 0;
  for (std::size_t i = 1; i < polls.size(); ++i) {
    const Interval between{polls[i - 1].time, polls[i].time};
    double step = polls[i].value - previous;
    previous = polls[i].value;
    const bool wrapped = step < 0 && rules.wrap_j > 0;
    if (wrapped) step += rules.wrap_j;
    // A step holds all that was used since the update before it, which may be older than the last poll.
    constexpr double kOldestUpdate = 1.0;
    const double reach = between.end - last_rise + (wrapped && i > 1 ? between.length() : kOldestUpdate);
    const bool may_hide_a_wrap = rules.wrap_j > 0 && 1.5 * usual_w * between.length() > rules.wrap_j;
    if (step != 0) last_rise = between.end;
    const bool leaps = step > rules.range.max_w * reach;
    if (leaps && !wrapped) clean.impossible.push_back(between.end);
    if (step < 0 || leaps || may_hide_a_wrap) {
      clean.breaks.push_back(between);
      step = 0;
    }
    polls[i].value = polls[i - 1].value + step;
  }
}

}  // namespace

CleanPolls clean_polls(Samples polls, const PollRules& rules) {
  CleanPolls clean{.are_stamped = rules.stamped};
  if (!rules.counter && are_all_usual(polls, rules.range.max_w)) {
    clean.samples = std::move(polls);
    return clean;
  }
  // Judged by its neighbours as they were, so the impossible ones are found before any is moved.
  std::vector<std::size_t> impossible;
  for (std::size_t i = 0; i < polls.size(); ++i) {
    if (is_impossible(polls, i, rules)) impossible.push_back(i);
  }
  for (const std::size_t i : impossible) clean.impossible.push_back(std::exchange(polls[i].time, -kForever));
  double latest = -kForever;
  std::erase_if(polls,
                [&](const Sample& poll) { return std::exchange(latest, std::max(latest, poll.time)) >= poll.time; });
  clean.samples = std::move(polls);
  if (rules.counter) unwrap(clean, rules);
  return clean;
}

double resolution_of(std::span<const Sample> samples) {
  for (const double step : {1.0, 0.1, 0.01, 0.001}) {
    const auto is_multiple = [&](const Sample& s) {
      return std::abs(s.value / step - std::rint(s.value / step)) < 1e-4;
    };
    if (std::ranges::all_of(samples, is_multiple)) return step;
  }
  return 0;
}

NaiveIntegral::NaiveIntegral(std::span<const Sample> samples, bool counter, Interval whole)
    : samples_(samples), counter_(counter), whole_(whole) {}

double NaiveIntegral::until(double time) {
  if (samples_.size() < 2) return 0;
  if (time <= whole_.start) time = -kForever;
  time = std::clamp(time, samples_.front().time, samples_.back().time);
  const auto part_of_step = [&](std::size_t i, double until) {
    const Sample& a = samples_[i];
    const Sample& b = samples_[i + 1];
    if (b.time == a.time) return 0.0;
    const double rise = (b.value - a.value) * (until - a.time) / (b.time - a.time);
    return counter_ ? rise : (a.value + rise / 2) * (until - a.time);
  };
  for (; at_ > 0 && samples_[at_].time > time; --at_) sum_ -= part_of_step(at_ - 1, samples_[at_].time);
  for (; at_ + 2 < samples_.size() && samples_[at_ + 1].time <= time; ++at_) {
    sum_ += part_of_step(at_, samples_[at_ + 1].time);
  }
  return sum_ + part_of_step(at_, time);
}

}  // namespace truewatt
