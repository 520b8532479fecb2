#pragma once

#include <mutex>

#include "core/data/selection.hpp"
#include "live/live_readings.hpp"
#include "tune/clean_power.hpp"

namespace truewatt {

/// The energy of the devices that are counted, from the recorder's samples. Any thread may call it.
class CountedPower {
 public:
  CountedPower(const Discovery& discovery, const std::vector<Device>& tuned);
  void add(const std::vector<RawSample>& samples);
  /// Energy counts from here, and times are in seconds after it.
  void start(std::int64_t zero_ns);

  [[nodiscard]] std::optional<double> watts(Interval time) const;
  [[nodiscard]] double joules() const;
  [[nodiscard]] double response_s() const;
  [[nodiscard]] std::optional<LiveDevice> state_of(const std::string& device) const;

  std::vector<std::string> counted;
  Boundary boundary = Boundary::kGpu;

 private:
  struct Quick {
    std::size_t device;
    int channel;
    double scale;
    ValidRange range;
    CleanPower power;
  };
  [[nodiscard]] std::optional<Quick> quickest_of(const Discovery& discovery, std::size_t number) const;
  [[nodiscard]] double joules_of(std::size_t device) const {
    return readings_.devices[device].joules - joules_at_start_[device];
  }
  [[nodiscard]] double slow_joules() const;

  mutable std::mutex mutex_;
  const Clock& clock_;
  LiveReadings readings_;
  std::vector<Quick> quick_;
  std::vector<std::size_t> slow_;  // too slow to show a stretch, so their mean stands for all
  std::optional<std::size_t> node_;
  std::vector<double> joules_at_start_;
  double zero_s_ = 0;
};

}  // namespace truewatt
