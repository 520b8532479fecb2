#pragma once

#include <vector>

#include "core/time/interval.hpp"
#include "estimate/model/timeline.hpp"
#include "estimate/options.hpp"

namespace truewatt {

/// The unknown power levels of one fit, and which of them each label draws on. Level 0 is the root.
struct Levels {
  struct Use {
    int level = 0;
    double weight = 1;
    bool borrowed = false;  ///< the label is too rare for a level of its own
  };
  std::vector<Use> of_label;
  std::vector<int> parent;   ///< per level; always an earlier one, except for the root
  std::vector<double> sd_w;  ///< per level, about its parent

  [[nodiscard]] int count() const { return static_cast<int>(parent.size()); }
};

/// Gives a level to each label that occurs in `range`, or to as many as can be afforded of those that last longest.
Levels choose_levels(const Timeline& timeline, Interval range, double scale_w);

/// One level that scales the whole pattern of already fitted ones, so that further fits are cheap.
Levels collapse_levels(const Levels& levels, const std::vector<double>& fitted_w, double scale_w);

/// The levels of the outermost regions that leave at least two to tell apart, which then stand for all within them.
Levels outermost_levels(const Levels& levels);

}  // namespace truewatt
