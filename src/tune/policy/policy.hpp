#pragma once

#include <deque>
#include <map>
#include <span>

#include "tune/policy/phase.hpp"

namespace truewatt {

/// A stretch, and what the policy has made of it.
struct FiledStretch {
  static constexpr int kNoPhase = -1;

  Stretch stretch;
  int phase = kNoPhase;       ///< for which its setting was chosen
  int next_phase = kNoPhase;  ///< the same, unless the job changed about then
  bool is_control = false;    ///< it shows its phase under the original setting
  Phase::Outlook expected;    ///< of its setting, in its phase
};

/// Chooses the setting for each stretch. It has no clock, no chance and no I/O, so its choices are a function of the
/// stretches that it is shown.
///
/// The limit on the slowdown is a budget that grows with the run, and holds whenever the run ends. Within it, the
/// policy mixes the settings that save most for the time that they cost, taking each to be as good as it may well be.
/// A stretch that does not fit its phase sends it back to the original setting, until it knows the phase or has a new
/// one.
class Policy {
 public:
  Policy(Rungs deepest, double most_slowdown) : deepest_(std::move(deepest)), most_slowdown_(most_slowdown) {}

  void observe(Stretch stretch);
  /// For a stretch of about that length, which starts `elapsed_s` into the run.
  [[nodiscard]] Rungs choose(int name, double elapsed_s, double length_s) const;
  [[nodiscard]] Rungs original() const { return {std::vector(deepest_.caps.size(), 0)}; }
  /// The setting that surely saves most within the limit, if all phases had to share one.
  [[nodiscard]] Rungs best_for_whole_run() const;
  void forbid_clock();

  [[nodiscard]] const std::deque<FiledStretch>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<Phase>& phases() const { return phases_; }

 private:
  /// Where the steps of one name stand.
  struct Track {
    int phase = FiledStretch::kNoPhase;
    int last_phase = FiledStretch::kNoPhase;
    std::optional<Phase> before_trials;  // the phase, before those stretches that no known setting has followed yet
    std::vector<std::size_t> trials;
    std::vector<std::size_t> strays;  // since the phase was lost
    std::optional<Stretch::Sample> control;
    int disagreements = 0;
    bool needs_control = false;  // it is not known what ran last
  };

  [[nodiscard]] std::span<const Phase> recent_phases() const;
  [[nodiscard]] int recognise(const Stretch& stretch, const Stretch::Sample& sample, const Track& track) const;
  int found_phase(const Stretch& stretch, const Stretch::Sample& sample, Track& track);
  void lose_phase(Track& track);
  void enter_phase(int phase, Track& track);
  [[nodiscard]] double spare_s(double elapsed_s) const;
  [[nodiscard]] static std::size_t best_at_price(const Phase& phase, double watts_of_time);

  Rungs deepest_;
  double most_slowdown_;
  std::deque<FiledStretch> entries_;
  std::vector<Phase> phases_;
  std::map<int, Track> tracks_;
  double other_lost_s_ = 0;  // in changes of setting, in stretches of no phase, and in phases that are forgotten
};

/// The share of a stretch's time that was lost, if its steps would have taken `pace_s` under the original setting.
/// Where that is a guess, the answer is kept to what a cap can do.
inline double plausibly_lost(const Stretch& stretch, double pace_s) {
  return std::clamp(1 - pace_s / stretch.pace_s, 0.0, 0.75);
}

}  // namespace truewatt
