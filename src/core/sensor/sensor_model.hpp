#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/names.hpp"

namespace truewatt {

/// y[k] = gain (h * p)(t[k] - delay) + offset + e[k], where p is true power and h = box(window) * exp(lag)
struct SensorModel {
  double period_s = 0;  ///< between updates; 0 if unknown
  double window_s = 0;  ///< a reading is the mean over this long
  double lag_s = 0;     ///< a reading approaches the truth with this time constant
  double delay_s = 0;   ///< age of a reading when it first appears
  double gain = 1;
  double offset_w = 0;
  double fall_s = 0;  ///< in place of the lag while the reading falls; 0 if it falls as it rises

  /// How far back in time one reading looks, as a single figure.
  [[nodiscard]] double width_s() const { return window_s + lag_s; }
  [[nodiscard]] double lag_while(bool falls) const { return falls && fall_s > 0 ? fall_s : lag_s; }
  /// The same model with its window and lag scaled.
  [[nodiscard]] SensorModel stretched(double factor) const;
  /// The share of time that goes unseen when readings come `spacing_s` apart.
  [[nodiscard]] double unobserved_fraction(double spacing_s) const;
  /// How long after an event the readings hold enough of it to work back to its energy.
  [[nodiscard]] double catch_up_s() const;
};

/// No command waits longer than this for a sensor to catch up.
constexpr double kLongestCatchUpS = 6;

enum class ModelSource { kGiven, kProfile, kPreset, kGuess };
template <>
struct Names<ModelSource> {
  static constexpr std::array<std::string_view, 4> kAll{"given", "profile", "preset", "guess"};
};

/// Each card is off by a factor of its own, within about 5% (Yang, Adámek and Armour, arXiv:2312.02741).
constexpr double kUncalibratedTolerance = 0.05;

/// What is believed about a sensor before its readings are looked at.
struct ModelPrior {
  ModelSource source = ModelSource::kGuess;
  std::string name;                     ///< of the preset or profile
  std::vector<SensorModel> candidates;  ///< best first; none if nothing is known
  bool ranked = true;                   ///< false if no candidate is likelier than another
  double tolerance = kUncalibratedTolerance;
  double width_sd = 0;  ///< relative; if set, it replaces what `source` implies
  double delay_sd_s = 0;

  /// Whether it is of this very sensor, and so needs no search for its filter.
  [[nodiscard]] bool is_trusted() const { return source == ModelSource::kGiven || source == ModelSource::kProfile; }
  /// The best candidate, or with none, a sensor that shows power as it is.
  [[nodiscard]] SensorModel expected() const { return candidates.empty() ? SensorModel{} : candidates.front(); }
};

/// Reads "period=100ms,window=25ms,...". Throws a UsageError.
ModelPrior parse_model_terms(std::string_view terms);
/// The form that `parse_model_terms` reads.
std::string format_model_terms(const SensorModel& model);
/// Throws a UsageError that names `origin` if no sensor could behave like this.
void check_model(const SensorModel& model, std::string_view origin);

}  // namespace truewatt
