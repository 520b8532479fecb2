#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/options.hpp"
#include "core/results/result.hpp"
#include "live/live_readings.hpp"

namespace truewatt {

class Session;

/// A stretch of this process's time, measured from within. Windows may nest and overlap, in any thread.
class Window {
 public:
  enum class Edges {
    kAtRest,   ///< pauses at both ends, as `run` does, unless another window is open
    kRunning,  ///< one of many: after the first, neither end waits
  };

  /// `settings` are those of `run`, such as "simulate=a100". Throws an Error.
  Window(const std::vector<std::string>& settings, Edges edges);
  ~Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  struct SoFar {
    Energy energy;
    double watts = 0;  ///< now
    double duration_s = 0;
    bool simulated = false;
    LiveReadings::Rhythm rhythm;  ///< of the device that draws most
  };
  /// Of an open window, at once and with no fit; of one device in the total, if that is named. Throws an Error.
  SoFar so_far(std::optional<std::string_view> device = std::nullopt);
  /// The ids of the devices in an open window's total. Throws an Error.
  std::vector<std::string> counted_devices();
  /// The full result of an open window up to now, for which it waits for the sensors. Throws an Error.
  Result interim_result();
  /// The session's response and tail. Throws an Error once it is closed.
  std::pair<double, double> sensor_times_s();

  /// Does nothing the second time. Throws an Error.
  void close();
  /// Closes the window, and waits for the sensors if they have not caught up. Only the first call decides whether the
  /// result has what a plot needs. Throws an Error.
  const Result& result(bool with_curve = false);

 private:
  void check_owner() const;
  void require_open() const;
  void close_at(std::int64_t now);

  pid_t owner_;
  Edges edges_;
  AnalysisOptions analysis_;
  std::shared_ptr<Session> session_;
  std::vector<LiveReadings::UpToNow> at_start_;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ns_ = 0;
  bool is_whole_session_ = false;
  std::mutex mutex_;
  std::optional<Result> result_;
};

}  // namespace truewatt
