#include "estimate/direct/sparse_counter.hpp"

#include <algorithm>

#include "estimate/options.hpp"
#include "estimate/sampling/period.hpp"
#include "estimate/sampling/readings.hpp"

namespace truewatt {
namespace {

/// An update of the counter happened within this bracket, which ends at the poll that first showed it.
using Update = Interval;

/// The longest that the counter's value can have stood before a poll.
double oldest_value(const Samples& polls, double expected_s) {
  double period = settle_period(polls, expected_s > 0 ? expected_s : kOldestUnknownReading).period_s;
  for (std::size_t i = 1, first = 0; i < polls.size(); ++i) {
    if (polls[i].value != polls[first].value) first = i;
    const double stood = polls[i].time - polls[first].time;
    if (stood > 1.2 * period) period = 2 * stood;
  }
  return period;
}

/// `outward` is -1 at the window's start and +1 at its end. Outside the window, power is usually the better known.
std::optional<Update> update_near(const Samples& polls, double time, double outward, double period) {
  std::optional<Update> best;
  double least = kForever;
  for (std::size_t i = 0; i < polls.size(); ++i) {
    if (i > 0 && polls[i].value == polls[i - 1].value) continue;
    const Update update{std::max(polls[i].time - period, i > 0 ? polls[i - 1].time : -kForever), polls[i].time};
    const double beyond = outward * (update.middle() - time);
    const double cost = update.length() + (beyond >= 0 ? 0.05 * beyond : -2 * beyond);
    if (cost < least) std::tie(best, least) = std::pair(update, cost);
  }
  return best;
}

}  // namespace

void SparseCounter::need(double from, double to) {
  needed_.push_back({std::min(from, to), std::max(from, to)});
  terms_.push_back({to >= from ? 1.0 : -1.0, 0});
}

void SparseCounter::need_power_near(Interval bracket) {
  constexpr double kUnknownDelay = 1e-3;
  needed_.push_back(bracket.widened(kUnknownDelay));
  terms_.push_back({0, 0.5});
}

std::optional<SparseCounter> SparseCounter::over(const Series& counter, Interval window, double expected_period_s,
                                                 const std::vector<Interval>& breaks) {
  constexpr double kSearch = 2;
  SparseCounter result;
  result.window_ = window;
  result.unread_end_s_ = std::max(window.end - counter.span().end, 0.0);
  result.period_s_ = oldest_value(counter.read({-kForever, counter.span().start + 2 * kSearch}), expected_period_s);
  const auto near = [&](double time, double outward) {
    return update_near(counter.read(Interval{time, time}.widened(kSearch)), time, outward, result.period_s_);
  };
  const auto first = near(window.start, -1);
  const auto last = near(window.end, +1);
  if (!first || !last || last->end <= first->end) return std::nullopt;
  result.need(window.start, first->middle());
  result.need(last->middle(), window.end);
  result.need_power_near(*first);
  result.need_power_near(*last);

  std::optional<Sample> previous;
  counter.scan(Interval{std::min(first->end, window.start), std::max(last->end, window.end)}.widened(kSearch),
               [&](const Sample& poll) {
                 const std::optional<Sample> before = std::exchange(previous, poll);
                 if (!before) return;
                 const Interval between{before->time, poll.time};
                 const bool broken = std::ranges::binary_search(breaks, poll.time, {}, &Interval::end);
                 const double step = broken ? 0 : poll.value - before->value;
                 result.raw_j_ += step * between.within(window).length() / between.length();
                 if (between.start < first->end || between.end > last->end) return;
                 result.rise_j_ += step;
                 ++(window.contains(between.start) ? result.reads_inside_ : result.reads_outside_);
                 if (!broken) return;
                 const Update lost{between.start - result.period_s_, between.start};
                 const Update found{between.end - result.period_s_, between.end};
                 result.need(between.start == first->end ? first->middle() : lost.middle(),
                             between.end == last->end ? last->middle() : found.middle());
                 result.need_power_near(lost);
                 result.need_power_near(found);
               });
  return result;
}

double SparseCounter::lost_j(std::span<const Energy> of_needed, double lost_per_read_s) const {
  constexpr std::size_t kNearLastUpdate = 3;
  const double inside_w = energy(of_needed).best_j() / window_.length();
  const double outside_w = of_needed[kNearLastUpdate].best_j() / needed_[kNearLastUpdate].length();
  return lost_per_read_s * (reads_inside_ * inside_w + reads_outside_ * outside_w);
}

Energy SparseCounter::energy(std::span<const Energy> of_needed) const {
  Energy sum{rise_j_};
  sum.budget.add(ErrorSource::kNonlinearity, kEstimator.priors.counter_nonlinearity * rise_j_);
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    sum += of_needed[i].scaled(terms_[i].sign);
    sum.budget.add(ErrorSource::kCounterTiming, terms_[i].timing_share * of_needed[i].best_j());
  }
  // A plain tool would have read it at the end, where a killed run could not.
  constexpr std::size_t kToEnd = 1;
  sum.raw_j = raw_j_ + (unread_end_s_ > 0 ? of_needed[kToEnd].raw_j * unread_end_s_ / needed_[kToEnd].length() : 0);
  return sum;
}

}  // namespace truewatt
