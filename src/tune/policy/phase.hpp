#pragma once

#include <cmath>

#include "tune/policy/effects.hpp"
#include "tune/policy/stretch.hpp"

namespace truewatt {

/// One kind of step, and what is known of how it answers to settings.
///
/// The settings form a tree that grows from the original one. Its trunk lowers all caps together. From the best setting
/// so far, branches lower the clock, one device alone, or all but one, and go on while that pays.
class Phase {
 public:
  struct Arm {
    Rungs setting;
    std::size_t parent = 0;
    int tries = 0;
    double seconds = 0;
    bool has_branches = false;
    int strikes = 0;
    std::size_t barred_until = 0;  ///< in the phase's stretches
  };
  /// As shares of a step's time and energy under the original setting.
  struct Outlook {
    double slowdown = 0;
    double saving = 0;
  };

  /// From two stretches under the original setting that agree. `deepest` is the lowest that there is.
  Phase(int its_name, const Stretch::Sample& first, const Stretch::Sample& second, Rungs deepest, double most_slowdown);

  [[nodiscard]] std::optional<std::size_t> find(const Rungs& setting) const;
  /// In standard deviations, of time or power. A small miss is none, however sure it is.
  [[nodiscard]] double surprise(std::size_t arm, const Stretch::Sample& sample) const;
  void observe(std::size_t arm, const Stretch::Sample& sample);
  /// False if it is quicker, or draws more, than this phase does under that setting or a higher one.
  [[nodiscard]] bool could_give(const Rungs& setting, const Stretch::Sample& sample) const;
  void doubt_noise();
  /// Keeps it and those below it out of use, for longer each time.
  void bar(std::size_t arm);
  void forbid_clock() { deepest_.clock = 0; }
  [[nodiscard]] bool is_allowed(std::size_t arm) const;

  /// Moved by so many standard deviations for the better.
  [[nodiscard]] Outlook outlook(std::size_t arm, double hope = 0) const;
  /// The one that surely saves most within the limit, if it were held for good.
  [[nodiscard]] std::size_t best_to_hold() const;
  /// The time that its stretches have lost, and the standard deviation of that.
  [[nodiscard]] std::pair<double, double> lost_s() const;
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double pace_s() const { return std::exp(time_.level()); }
  [[nodiscard]] double watts() const { return std::exp(power_.level()); }
  [[nodiscard]] const Effects& time() const { return time_; }
  [[nodiscard]] const Effects& power() const { return power_; }

  int name;
  std::vector<Arm> arms;
  std::size_t stretches = 2;
  std::size_t last_control = 2;

 private:
  void add_below(std::size_t parent, const Rungs& move, double slowdown);
  void grow(std::size_t arm);

  std::size_t cycle_;
  Rungs deepest_;
  double most_slowdown_;
  Effects time_;
  Effects power_;
};

}  // namespace truewatt
