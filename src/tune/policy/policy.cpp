#include "tune/policy/policy.hpp"

#include <utility>

#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

constexpr double kChangeSds = 4.5;
constexpr std::size_t kRememberedPhases = 16;
/// In standard deviations: how much better than it looks a setting is taken to be, and how much worse the time lost.
constexpr double kHope = 1;
constexpr double kCaution = 2;

/// Controls come more seldom as a phase goes on, and unevenly, lest they keep step with anything in the job.
bool is_control_due(const Phase& phase) {
  constexpr double kGoldenRatio = 1.618033988749895;
  const auto since = static_cast<double>(phase.last_control);
  const double usual = std::min(5 + since / 10, 20.0);
  return static_cast<double>(phase.stretches) - since >= usual * (0.7 + 0.6 * std::fmod(since * kGoldenRatio, 1));
}

}  // namespace

std::span<const Phase> Policy::recent_phases() const {
  return std::span(phases_).last(std::min(phases_.size(), kRememberedPhases));
}

void Policy::forbid_clock() {
  deepest_.clock = 0;
  for (Phase& phase : phases_) phase.forbid_clock();
}

int Policy::recognise(const Stretch& stretch, const Stretch::Sample& sample, const Track& track) const {
  int found = FiledStretch::kNoPhase;
  constexpr double kPriceOfChange = 6;  // twice the log of the odds against one
  double least = kForever;
  for (const Phase& phase : recent_phases()) {
    const auto number = static_cast<int>(&phase - phases_.data());
    const auto arm = phase.find(stretch.setting);
    if (phase.name != stretch.name || !arm || (phase.arms[*arm].tries == 0 && number != track.phase)) continue;
    const double surprise = phase.surprise(*arm, sample);
    const double score = square(surprise) + (number == track.phase ? 0 : kPriceOfChange);
    if (surprise < kChangeSds && score < least) std::tie(least, found) = std::pair(score, number);
  }
  return found;
}

/// A job that is still warming up gives no two controls alike. Nor does a very uneven one, which is given more room.
int Policy::found_phase(const Stretch& stretch, const Stretch::Sample& sample, Track& track) {
  constexpr double kAlike = 0.02;
  if (!stretch.setting.is_original()) return FiledStretch::kNoPhase;
  const auto before = std::exchange(track.control, sample);
  if (!before || before->cycle != sample.cycle) return FiledStretch::kNoPhase;
  // The steadier one's noise, as slow first steps make the other's large.
  const double room = 4 * std::min(before->pace_sd, sample.pace_sd) + kAlike * ++track.disagreements;
  if (std::abs(std::log(sample.pace_s / before->pace_s)) > room ||
      std::abs(std::log(sample.step_j / before->step_j)) > 4 * room)
    return FiledStretch::kNoPhase;
  if (phases_.size() >= kRememberedPhases) {
    const auto forgotten = static_cast<int>(phases_.size() - kRememberedPhases);
    const auto [lost, sd] = phases_[forgotten].lost_s();
    other_lost_s_ += lost + sd;
    if (Track& its = tracks_[phases_[forgotten].name]; its.phase == forgotten) its = {};
  }
  phases_.emplace_back(stretch.name, *before, sample, deepest_, most_slowdown_);
  return static_cast<int>(phases_.size()) - 1;
}

/// The trials since the last known setting may have been of the new phase already.
void Policy::lose_phase(Track& track) {
  if (track.before_trials) phases_[track.phase] = *std::exchange(track.before_trials, {});
  std::ranges::copy(std::exchange(track.trials, {}), std::back_inserter(track.strays));
  track.last_phase = std::exchange(track.phase, FiledStretch::kNoPhase);
}

void Policy::enter_phase(int phase, Track& track) {
  if (phase == track.last_phase) phases_[phase].doubt_noise();
  for (const std::size_t stray : track.strays) {
    FiledStretch& entry = entries_[stray];
    entry.next_phase = phase;
    const Stretch& stretch = entry.stretch;
    if (entry.phase == FiledStretch::kNoPhase || stretch.setting.is_original()) continue;
    other_lost_s_ += stretch.time.length() *
                     plausibly_lost(stretch, std::min(phases_[phase].pace_s(), phases_[entry.phase].pace_s()));
    // Else a trial that is always taken for a change would be made again and again.
    if (const auto arm = phases_[phase].find(stretch.setting);
        arm && phase == entry.phase && stretch.sample && phases_[phase].arms[*arm].tries == 0)
      phases_[phase].observe(*arm, *stretch.sample);
  }
  // Under one setting, two phases can look alike. If only a control has shown the change, it may have come any time
  // since the control before.
  std::size_t i = track.strays.empty() ? entries_.size() - 1 : std::ranges::min(track.strays);
  const bool was_unseen = phase != track.last_phase && entries_[i].stretch.setting.is_original();
  while (was_unseen && i-- > 0 && entries_[i].phase == track.last_phase) {
    const Stretch& stretch = entries_[i].stretch;
    if (stretch.setting.is_original() || !stretch.sample ||
        !phases_[phase].could_give(stretch.setting, *stretch.sample))
      break;
    other_lost_s_ += stretch.time.length() *
                     std::max(plausibly_lost(stretch, phases_[phase].pace_s()) - entries_[i].expected.slowdown, 0.0);
  }
  track = {phase};
}

void Policy::observe(Stretch its_stretch) {
  Track& track = tracks_[its_stretch.name];
  FiledStretch& entry = entries_.emplace_back(FiledStretch{std::move(its_stretch), track.phase, track.phase});
  const Stretch& stretch = entry.stretch;
  auto arm = track.phase == FiledStretch::kNoPhase ? std::nullopt : phases_[track.phase].find(stretch.setting);
  if (arm) entry.expected = phases_[track.phase].outlook(*arm);
  if (arm && *arm > 0 && stretch.is_late) {
    phases_[track.phase].bar(*arm);
    if (track.before_trials && track.before_trials->arms.size() > *arm) track.before_trials->bar(*arm);
  }
  if (!stretch.sample) {
    track.needs_control = track.needs_control || stretch.steps == 0;
    const double lost =
        arm && stretch.steps > 0
            ? std::clamp(std::max(entry.expected.slowdown, plausibly_lost(stretch, phases_[track.phase].pace_s())), 0.0,
                         most_lost(stretch.setting))
            : most_lost(stretch.setting);
    other_lost_s_ += stretch.setting.is_original() ? 0 : stretch.time.length() * lost;
    entry.next_phase = FiledStretch::kNoPhase;
    return;
  }
  const Stretch::Sample& sample = *stretch.sample;
  int number = recognise(stretch, sample, track);
  if (number != track.phase && track.phase != FiledStretch::kNoPhase) lose_phase(track);
  const bool is_known = number != FiledStretch::kNoPhase;
  if (!is_known) number = found_phase(stretch, sample, track);
  if (number == FiledStretch::kNoPhase) {
    entry.next_phase = FiledStretch::kNoPhase;
    return track.strays.push_back(entries_.size() - 1);
  }
  if (number != track.phase) enter_phase(number, track);
  Phase& phase = phases_[number];
  const std::size_t own = phase.find(stretch.setting).value_or(0);
  entry.phase = entry.next_phase = number;
  entry.is_control = own == 0;
  if (phase.arms[own].tries > 0) {
    track = {number};
  } else {
    if (!track.before_trials) track.before_trials = phase;
    track.trials.push_back(entries_.size() - 1);
  }
  if (is_known) phase.observe(own, sample);
  phase.arms[own].seconds += stretch.time.length();
  other_lost_s_ += stretch.time.length() * (1 - sample.pace_s / stretch.pace_s);
}

double Policy::spare_s(double elapsed_s) const {
  double lost_s = other_lost_s_;
  double variance = 0;
  for (const Phase& phase : recent_phases()) {
    const auto [own, sd] = phase.lost_s();
    lost_s += own;
    variance += square(sd);
  }
  return most_slowdown_ * (elapsed_s - lost_s) - lost_s - kCaution * std::sqrt(variance);
}

std::size_t Policy::best_at_price(const Phase& phase, double watts_of_time) {
  std::size_t best = 0;
  double most_w = 0;
  for (std::size_t arm = 1; arm < phase.arms.size(); ++arm) {
    if (phase.arms[arm].tries == 0 || !phase.is_allowed(arm)) continue;
    const Phase::Outlook hoped = phase.outlook(arm, kHope);
    const double gain_w = hoped.saving * phase.watts() - watts_of_time * hoped.slowdown;
    if (hoped.saving > 0 && gain_w > most_w) std::tie(best, most_w) = std::pair(arm, gain_w);
  }
  return best;
}

Rungs Policy::best_for_whole_run() const {
  constexpr double kLeastShare = 0.03;
  double all_s = 0;
  for (const Phase& phase : phases_) all_s += phase.seconds();
  Rungs best = original();
  if (phases_.empty()) return best;
  double most_j = 0;
  for (const Phase::Arm& candidate : std::ranges::max_element(phases_, {}, &Phase::seconds)->arms) {
    double lost_s = 0;
    double saved_j = 0;
    for (const Phase& phase : phases_) {
      const auto arm = phase.find(candidate.setting);
      if (arm && phase.arms[*arm].tries > 0 && phase.is_allowed(*arm)) {
        lost_s += phase.seconds() * phase.outlook(*arm).slowdown;
        saved_j += phase.seconds() * phase.watts() * phase.outlook(*arm, -kZ95).saving;
      } else if (phase.seconds() > kLeastShare * all_s) {
        lost_s = kForever;
      }
    }
    if (lost_s <= most_slowdown_ * all_s && saved_j > most_j)
      std::tie(best, most_j) = std::tie(candidate.setting, saved_j);
  }
  return best;
}

Rungs Policy::choose(int name, double elapsed_s, double length_s) const {
  const auto track = tracks_.find(name);
  if (track == tracks_.end() || track->second.phase == FiledStretch::kNoPhase) return original();
  const Phase& phase = phases_[track->second.phase];
  if (track->second.needs_control || is_control_due(phase)) return original();
  const double spare = spare_s(elapsed_s);
  const auto is_affordable = [&](std::size_t arm) {
    return length_s * (phase.outlook(arm, -0.5).slowdown - most_slowdown_) <= spare;
  };

  // The price of time at which the phases together just use up the budget, and the two choices on either side of it.
  const double allowed = most_slowdown_ + spare / std::max(elapsed_s, length_s);
  Interval log_price{-5, 15};
  while (log_price.length() > 0.01) {
    double over_s = 0;
    for (const Phase& one : recent_phases())
      over_s +=
          one.seconds() * (one.outlook(best_at_price(one, std::exp(log_price.middle())), kHope).slowdown - allowed);
    (over_s > 0 ? log_price.start : log_price.end) = log_price.middle();
  }
  // A setting that has not been tried comes first, and is saved up for.
  std::size_t wanted = 1;
  while (wanted < phase.arms.size() && (phase.arms[wanted].tries > 0 || !phase.is_allowed(wanted))) ++wanted;
  if (wanted == phase.arms.size()) wanted = best_at_price(phase, std::exp(log_price.start));
  if (is_affordable(wanted)) return phase.arms[wanted].setting;
  constexpr double kRise = 0.4;
  for (int rises = 0; log_price.end + kRise * rises < 16; ++rises) {
    const std::size_t arm = best_at_price(phase, std::exp(log_price.end + kRise * rises));
    if (is_affordable(arm)) return phase.arms[arm].setting;
  }
  return original();
}

}  // namespace truewatt
