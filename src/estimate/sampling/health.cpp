#include "estimate/sampling/health.hpp"

#include <algorithm>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

/// A lone update far above both its neighbours and nearly all the rest. Real loads do that too, so it is kept.
void count_spikes(const Samples& updates, PollHealth& health) {
  if (updates.size() < 20) return;
  std::vector<double> values;
  for (const Sample& update : updates) values.push_back(update.value);
  const double usual_high = quantile(values, 0.9);
  for (std::size_t i = 1; i + 1 < values.size(); ++i) {
    if (values[i] > 1.5 * std::max({usual_high, values[i - 1], values[i + 1]})) {
      ++health.spikes;
      health.highest_spike_w = std::max(health.highest_spike_w, values[i]);
    }
  }
}

void note_standstill(Interval still, PollHealth& health) {
  constexpr double kShortestS = 0.5;
  if (still.length() > kShortestS) health.standstills.push_back(still);
}

void inspect_part(const CleanPolls& clean, Interval own, bool counter, double planned_poll_s, double& still_since,
                  PollHealth& health) {
  const auto is_own = [&](double time) { return time >= own.start && time < own.end; };
  const Samples& polls = clean.samples;
  health.impossible += std::ranges::count_if(clean.impossible, is_own);
  std::ranges::copy_if(clean.breaks, std::back_inserter(health.breaks), [&](Interval b) { return is_own(b.end); });
  if (health.poll_s == 0) health.poll_s = median(time_steps(polls));
  const double expected = std::max(health.poll_s, planned_poll_s);

  const auto first = std::ranges::lower_bound(polls, own.start, {}, &Sample::time);
  const auto end = std::ranges::lower_bound(polls, own.end, {}, &Sample::time);
  if (first == end) return;
  if (health.polls == 0) health.span.start = still_since = first->time;
  health.polls += static_cast<std::size_t>(end - first);
  health.span.end = (end - 1)->time;
  health.last_value = (end - 1)->value;

  const double gap_s = std::max(5 * expected, 0.25);
  const double late_s = std::min(2 * expected + 0.005, gap_s);
  Samples updates;
  std::vector<double> rates;
  double highest = first->value;
  const auto note_still = [&](double until) {
    if (until - still_since > health.longest_still.length()) health.longest_still = {still_since, until};
  };
  for (auto poll = std::max(first, polls.begin() + 1); poll != end; ++poll) {
    const Sample& before = *(poll - 1);
    if (const double wait = poll->time - before.time; wait > late_s) [[unlikely]]
      wait > gap_s ? health.gaps.push_back({before.time, poll->time}) : void(++health.late);
    if (poll->value == before.value) continue;
    note_still(before.time);
    if (counter) note_standstill({still_since, before.time}, health);
    if (counter) rates.push_back((poll->value - before.value) / (poll->time - still_since));
    still_since = poll->time;
    highest = std::max(highest, poll->value);
    updates.push_back(*poll);
  }
  note_still(health.span.end);
  health.any_nonzero = health.any_nonzero || highest > 0;
  if (health.change_s == 0) health.change_s = median(time_steps(updates));
  health.changes += updates.size();
  if (!counter) health.highest_w = std::max(health.highest_w, highest);
  if (!rates.empty()) health.highest_w = std::max(health.highest_w, std::ranges::max(rates));
  if (health.usual_w == 0) health.usual_w = median(std::move(rates));
  if (!counter) count_spikes(updates, health);
}

}  // namespace

PollHealth inspect_polls(const Series& series, const PollRules& rules, double planned_poll_s) {
  constexpr std::size_t kPollsPerPart = 8000;
  PollHealth health;
  const Interval span = series.span();
  const std::size_t parts = (series.size() + kPollsPerPart - 1) / kPollsPerPart;
  const auto boundary = [&](std::size_t i) {
    return i == parts ? kForever : span.start + span.length() * static_cast<double>(i) / static_cast<double>(parts);
  };
  double still_since = 0;
  for (std::size_t part = 0; part < parts; ++part) {
    const Interval own{boundary(part), boundary(part + 1)};
    inspect_part(clean_polls(series.read(own), rules), own, rules.counter, planned_poll_s, still_since, health);
  }
  if (rules.counter) note_standstill({still_since, health.span.end}, health);
  if (rules.steps != Steps::kPolled) {
    // It has a value only where there is something to say.
    health.gaps = health.standstills = {};
    health.late = 0;
  }
  // A coarse counter stands still between any two of its steps.
  std::erase_if(health.standstills,
                [&](Interval still) { return health.changes < 3 || still.length() < 10 * health.change_s; });
  return health;
}

}  // namespace truewatt
