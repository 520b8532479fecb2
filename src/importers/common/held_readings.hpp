#pragma once

#include <optional>
#include <vector>

#include "core/data/series.hpp"

namespace truewatt {

/// A counter that falls by this much has lost track of the time since its last value.
constexpr double kRestartJ = 1e9;

struct HeldReadings {
  Samples counter;
  double stated_share = 0;  ///< that is uncertain, as it is not known just when the reading changed
};

/// The energy of a meter that has a row only when its reading changes, or that slows down at rest. Nothing if the rows
/// do not look like that, unless it `is_certain`. No reading is held beyond an `absent` one.
std::optional<HeldReadings> as_held(const Samples& watts, const std::vector<double>& absent, bool is_certain);

}  // namespace truewatt
