#pragma once

#include <string>

#include "tune/policy/stretch.hpp"

namespace truewatt {

/// A GPU's cap takes tens of milliseconds to act.
constexpr double kCapSettlingS = 0.04;

/// What a tuner steers and measures. Its times count from the start of the run.
class Plant {
 public:
  virtual ~Plant() = default;

  [[nodiscard]] virtual Rungs deepest() const = 0;
  /// At the start of each stretch. False if the clock cannot be set, and then all is as it was found. Throws an Error.
  virtual bool apply(const Rungs& setting) = 0;
  /// The mean power of all that is counted, from readings that saw only this time. Nothing if there are too few.
  [[nodiscard]] virtual std::optional<double> watts(Interval time) = 0;
  /// How long a new setting takes to act.
  [[nodiscard]] virtual double settling_s() const = 0;
  /// How long the sensors need after that for a reading.
  [[nodiscard]] virtual double response_s() const = 0;

  struct Words {
    std::string setting;        ///< such as "250 W"
    std::string limit_options;  ///< for one that `limit` can hold
  };
  [[nodiscard]] virtual Words describe(const Rungs& setting) const = 0;
};

}  // namespace truewatt
