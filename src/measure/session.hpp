#pragma once

#include <mutex>
#include <optional>

#include "core/data/measurement.hpp"
#include "live/live_readings.hpp"
#include "live/setup.hpp"

namespace truewatt {

/// A recording of this process, made by threads of its own. Several windows can share one.
class Session {
 public:
  /// Returns once the sensors have shown their idle readings. Throws an Error.
  Session(const LiveOptions& options, const marks::Memory* marks);

  [[nodiscard]] const LiveOptions& options() const { return options_; }
  [[nodiscard]] std::int64_t start_ns() const { return recorder_->start_ns(); }
  /// Waits for the sensors to catch up, and lets go of them.
  void finish();
  /// For a process that is exiting.
  void remove_scratch_file();

  /// Each device's energy since sampling began. It never waits.
  struct Moment {
    std::vector<LiveReadings::UpToNow> energy;
    std::vector<double> watts;
    std::vector<LiveReadings::Rhythm> rhythms;
  };
  Moment moment();
  [[nodiscard]] const Moment& first_moment() const { return first_; }
  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  [[nodiscard]] bool is_simulated() const { return is_simulated_; }
  /// How long work must last for each device to give a reading of it alone.
  [[nodiscard]] double response_s() const { return response_s_; }

  /// How long a result waits for the sensors to catch up.
  [[nodiscard]] double tail_s() const { return recorder_->wait_after_s(kForever); }

  /// All of it, once it is finished.
  [[nodiscard]] Measurement whole() const;
  /// Waits, if it must, until the readings hold that stretch.
  Measurement part(std::int64_t from_ns, std::int64_t to_ns);

 private:
  LiveOptions options_;
  std::vector<Device> devices_;
  bool is_simulated_ = false;
  double response_s_ = 0;
  std::mutex readings_mutex_;
  std::optional<LiveReadings> readings_;
  Moment first_;
  std::optional<Recorder> recorder_;
  std::mutex mutex_;
  bool finished_ = false;
};

}  // namespace truewatt
