#pragma once

#include <optional>
#include <span>

#include "core/data/series.hpp"

namespace truewatt {

/// The time between the sensor's updates, if the polls are quick enough to show it.
std::optional<double> find_period(std::span<const Sample> polls);

struct SettledPeriod {
  double period_s = 0;        ///< 0 if unknown
  bool contradicted = false;  ///< the polls show that the expected period is wrong
};

/// Joins the period that a model expects (0 for none) with what the polls show.
SettledPeriod settle_period(std::span<const Sample> polls, double expected_s);

}  // namespace truewatt
