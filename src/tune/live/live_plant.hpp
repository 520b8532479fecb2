#pragma once

#include "control/scoped_settings.hpp"
#include "tune/live/counted_power.hpp"
#include "tune/plant.hpp"

namespace truewatt {

enum class KnobChoice { kAny, kPower, kClock };

/// The settings that each device can be given, from the one that was found on down.
struct Ladders {
  /// Of the GPUs, or without any, of the CPU packages. Nothing is changed. Throws an Error if one has no setting to
  /// move.
  Ladders(std::vector<Device> its_devices, KnobChoice choice, Knobs& knobs);
  [[nodiscard]] std::string describe() const;

  std::vector<Device> devices;
  std::vector<std::vector<double>> caps_w;  ///< empty for a device whose cap stays
  std::vector<double> clocks_mhz;           ///< that all have, in rising order
  double settling_s = kCapSettlingS;
};

/// This machine's devices, through the journal.
class LivePlant final : public Plant {
 public:
  /// Takes the devices' locks, and finds out whether they may be set, by writing what they have. Throws an Error.
  LivePlant(Ladders ladders, ScopedSettings& scoped, CountedPower& power, std::function<void()> refresh);

  [[nodiscard]] Rungs deepest() const override;
  bool apply(const Rungs& setting) override;
  [[nodiscard]] std::optional<double> watts(Interval time) override { return refresh_(), power_.watts(time); }
  [[nodiscard]] double settling_s() const override { return ladders_.settling_s; }
  [[nodiscard]] double response_s() const override { return power_.response_s(); }
  [[nodiscard]] Words describe(const Rungs& setting) const override;

 private:
  void hold_as_found();
  bool set_clock(int rung);
  [[nodiscard]] double clock_mhz(int rung) const;

  Ladders ladders_;
  ScopedSettings& scoped_;
  CountedPower& power_;
  std::function<void()> refresh_;
  Rungs present_;
  double working_clock_mhz_ = 0;  // from which the clock's rungs count, once one has been asked for
};

}  // namespace truewatt
