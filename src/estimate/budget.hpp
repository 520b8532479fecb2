#pragma once

#include "core/results/energy.hpp"
#include "estimate/model/estimate.hpp"
#include "estimate/options.hpp"
#include "estimate/request.hpp"

namespace truewatt {

/// Turns what one model gives into an energy with its error budget.
Energy budget_of(const Estimate& estimate, const ChannelRequest& request);

/// What several plausible models say of one energy.
class Spread {
 public:
  /// The weights of all add up to 1.
  void add(const Energy& energy, double weight);
  /// Moves one model's energy to the weighted mean, and makes its interval hold those of all.
  void apply_to(Energy& energy) const;

 private:
  double mean_j_ = 0;
  double lowest_j_ = kForever;
  double highest_j_ = -kForever;
};

/// Makes the interval hold that of the same energy under another plausible model.
void span_alternative(Energy& energy, const Energy& alternative);

}  // namespace truewatt
