#pragma once

#include <vector>

#include "analysis/device/channel_study.hpp"

namespace truewatt {

struct Verdict {
  ChannelStudy* chosen = nullptr;
  Energy energy;  ///< the chosen channel's, widened where a disagreement could not be settled
};

/// Checks a device's channels, each of which has an energy for the same window, against each other.
/// A sound counter is preferred, and else the channel with the narrowest interval.
Verdict cross_check(const std::vector<ChannelStudy*>& studies, std::vector<Warning>& warnings);

}  // namespace truewatt
