#pragma once

#include <string>
#include <vector>

#include "core/data/region.hpp"
#include "tune/tuner.hpp"

namespace truewatt {

/// Finds a job's steps among its regions.
///
/// One short region that repeats sets the pace, until another takes over or one around it proves a better choice.
/// Regions that are long enough for a setting of their own are steps too. Ranks that mark one step together count once.
class StepFinder {
 public:
  /// With a name, only that region counts.
  StepFinder(std::string wanted, double long_s) : wanted_(std::move(wanted)), long_s_(long_s) {}

  /// In the order of their ends.
  std::optional<Step> take(const std::string& name, Interval time);
  /// The innermost of the open regions that is known to be a step.
  [[nodiscard]] std::optional<int> running(const std::vector<std::string>& open) const;
  [[nodiscard]] const std::string& name_of(int name) const { return names_[name]; }

 private:
  struct Seen {
    Interval last{-kForever, -kForever};
    double period_s = 0;
    int count = 0;
    int since_step = 0;
    double at_step = 0;  // the end of the step since which that counts
    bool is_long_step = false;
    bool says_step = false;
    bool is_proven = false;  // it says so, and has set the pace before
  };
  [[nodiscard]] bool holds_leader(const Seen& seen) const;
  [[nodiscard]] bool takes_over(const Seen& seen) const;

  std::string wanted_;
  double long_s_;
  NameTable names_;
  std::vector<Seen> seen_;
  int leader_ = -1;
};

}  // namespace truewatt
