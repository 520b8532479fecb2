#pragma once

#include <optional>
#include <vector>

#include "core/results/characterization.hpp"
#include "estimate/calibrate/reference.hpp"
#include "estimate/identify/choose_model.hpp"

namespace truewatt {

/// Fits period, filter and delay to a channel's readings of marked work, with no preset.
ChannelCharacterization characterize_channel(const Probe& probe, const Timeline& timeline);

/// The same against a meter, which gives gain and offset too. `reach_s` is how far the two clocks may still differ.
/// Nothing if the meter does not show the same run.
std::optional<ChannelCharacterization> characterize_against(const Probe& probe, const Reference& meter, double reach_s);

/// The true energy that a channel shows in each of `windows`, by its fitted model and with no further fit.
std::vector<double> energies_shown(const Readings& readings, const SensorModel& model,
                                   const std::vector<Interval>& windows);

/// How much time's worth of energy a counter loses with each read, from its rise in stretches of steady work with and
/// without reads, each against the power readings. Nothing if there is no such pair of stretches.
std::optional<double> loss_per_read(const Samples& counter_polls, const Readings& counter, const Readings& power,
                                    const SensorModel& power_model, const std::vector<Interval>& steady);

}  // namespace truewatt
