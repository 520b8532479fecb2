#include "tune/step_finder.hpp"

#include <utility>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr int kRepeats = 3;

bool says_step(const std::string& name) {
  const std::string plain = lower(name);
  return !contains(plain, "optimizer") && std::ranges::any_of(std::array{"step", "iter", "batch"},
                                                              [&](const char* word) { return contains(plain, word); });
}

}  // namespace

bool StepFinder::holds_leader(const Seen& seen) const {
  return leader_ >= 0 && seen_[leader_].last.middle() > seen.last.start;
}

bool StepFinder::takes_over(const Seen& seen) const {
  constexpr double kLongestStepS = 60;
  if (leader_ < 0) return seen.count >= kRepeats || (seen.count > 1 && seen.last.length() >= long_s_);
  const Seen& leader = seen_[leader_];
  if (!holds_leader(seen))
    return seen.is_proven ||
           (seen.since_step >= kRepeats && seen.last.end - leader.last.end > kRepeats * leader.period_s);
  // An epoch is no better a step than its steps. A step is better than its layers, whose rhythm is uneven.
  const bool is_leader_sparse = leader.last.length() < leader.period_s / 2 || leader.period_s > seen.last.length() / 2;
  return seen.count >= kRepeats && !leader.says_step && seen.last.length() < kLongestStepS &&
         (seen.says_step || is_leader_sparse || seen.last.length() < long_s_);
}

std::optional<Step> StepFinder::take(const std::string& name, Interval time) {
  constexpr int kMostNames = 10'000;
  if (wanted_.empty() ? names_.size() == kMostNames && names_.find(name) < 0 : name != wanted_) return std::nullopt;
  const int number = names_.intern(name);
  if (number == std::ssize(seen_)) seen_.push_back({.says_step = says_step(name)});
  Seen& seen = seen_[number];
  if (seen.last.end - time.start > std::min(time.length(), seen.last.length()) / 2) return std::nullopt;
  seen.period_s = seen.count++ > 0 ? time.end - seen.last.end : time.length();
  seen.last = time;
  const double last_step = leader_ < 0 ? 0 : seen_[leader_].last.end;
  seen.since_step = std::exchange(seen.at_step, last_step) == last_step ? seen.since_step + 1 : 1;
  const bool leads = number == leader_ || !wanted_.empty() || takes_over(seen);
  seen.is_long_step = time.length() >= long_s_ && (leads || (seen.count > 1 && !holds_leader(seen)));
  if (!leads && !seen.is_long_step) return std::nullopt;
  if (leads) std::tie(leader_, seen.is_proven) = std::pair(number, seen.says_step);
  return Step{number, time.end};
}

std::optional<int> StepFinder::running(const std::vector<std::string>& open) const {
  for (const std::string& name : open) {
    if (const int number = names_.find(name);
        number >= 0 && (number == leader_ || seen_[number].is_long_step || seen_[number].is_proven))
      return number;
  }
  return std::nullopt;
}

}  // namespace truewatt
