#include "analysis/device/cross_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace truewatt {
namespace {

/// Fields of one device are filtered and rounded apart, so they need not agree to the last joule.
constexpr double kAllowedDifference = 0.01;

Energy energy_of(const ChannelStudy* study) { return study->result.usage.energy.value_or(Energy{}); }

bool agree(const ChannelStudy* a, const ChannelStudy* b) {
  const Energy x = energy_of(a);
  const Energy y = energy_of(b);
  const double slack = kAllowedDifference * std::max(x.best_j(), y.best_j());
  return x.low_j() <= y.high_j() + slack && y.low_j() <= x.high_j() + slack;
}

bool sees_everything(const ChannelStudy* study) { return !study->is_part_time() && !study->stuck; }

/// A part-time sensor's interval cannot allow for work that keeps step with it, so one that sees everything is
/// believed where they disagree.
ChannelStudy* best_power(const std::vector<ChannelStudy*>& power) {
  ChannelStudy* best = nullptr;
  for (ChannelStudy* study : power) {
    const auto refutes = [&](auto* other) { return sees_everything(other) && !agree(study, other); };
    if (!sees_everything(study) && std::ranges::any_of(power, refutes)) continue;
    const auto uncertainty = [](const ChannelStudy* s) {
      return energy_of(s).max_deviation_j() * (sees_everything(s) ? 1 : 2);
    };
    if (best == nullptr || uncertainty(study) < uncertainty(best)) best = study;
  }
  return best;
}

}  // namespace

Verdict cross_check(const std::vector<ChannelStudy*>& studies, std::vector<Warning>& warnings) {
  std::vector<ChannelStudy*> power;
  ChannelStudy* counter = nullptr;
  for (ChannelStudy* study : studies) {
    if (!study->is_counter()) {
      power.push_back(study);
    } else if (counter == nullptr) {
      counter = study;
    }
  }
  ChannelStudy* chosen = best_power(power);
  bool counter_loses = false;
  if (counter != nullptr && chosen != nullptr) {
    const Energy counted = energy_of(counter);
    const bool disagrees = !agree(counter, chosen);
    // A counter's known fault is to lose energy. One that reads higher more likely saw what the power field missed.
    // No filter, known or not, doubles the energy.
    const bool may_be_filter =
        chosen->track->channel.model.source == ModelSource::kGuess && 2 * counted.joules > energy_of(chosen).low_j();
    // Nor does any part of the time draw twenty times the mean.
    const bool is_far_too_slow = 20 * counted.high_j() < energy_of(chosen).joules;
    counter_loses = is_far_too_slow || (disagrees && counted.joules < energy_of(chosen).joules &&
                                        sees_everything(chosen) && !may_be_filter);
    const bool too_coarse =
        !disagrees &&
        counted.max_deviation_j() > std::max(2 * energy_of(chosen).max_deviation_j(), 0.02 * counted.best_j()) &&
        sees_everything(chosen);
    const bool says_nothing = !disagrees && counted.low_j() == 0;
    if (!counter_loses && !too_coarse && !says_nothing && !counter->stuck) chosen = counter;
  } else if (counter != nullptr) {
    chosen = counter;
  }
  if (chosen == nullptr) return {};

  Verdict verdict{chosen, energy_of(chosen)};
  for (const ChannelStudy* other : studies) {
    if (agree(chosen, other)) continue;
    const double difference = energy_of(other).best_j() - verdict.energy.best_j();
    const bool loses = other == counter && (counter_loses || counter->stuck);
    const bool missed_it = !sees_everything(other) && (difference < 0 || std::ranges::any_of(power, sees_everything));
    if (!loses && !missed_it) verdict.energy.budget.raise_to(ErrorSource::kChannelsDisagree, {-difference, difference});
    warnings.push_back(
        {WarningCode::kChannelsDisagree, other->track->channel.id,
         fmt::format("it gives {:.1f}% {} than {}, which is used",
                     100 * std::abs(difference) / std::max(verdict.energy.best_j(), 1e-9),
                     difference > 0 ? "more" : "less", chosen->track->channel.id),
         loses       ? "some drivers' counters lose energy when they are read; truewatt characterize tests for that"
         : missed_it ? "it does not see all that happens"
                     : "the interval spans both; check their units, and truewatt characterize can compare them under a "
                       "known load"});
  }
  return verdict;
}

}  // namespace truewatt
