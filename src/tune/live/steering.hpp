#pragma once

#include "record/marks/mark_collector.hpp"
#include "tune/live/controller.hpp"
#include "tune/live/server_pace.hpp"
#include "tune/step_finder.hpp"

namespace truewatt {

struct TuneGoal {
  std::optional<double> most_slowdown;
  std::string region;
  std::string tokens_from;
  LatencyLimits latency;
};

/// Feeds a tuner with the progress of a running command.
class Steering final : public Controller {
 public:
  /// `seconds_of` turns the clock's nanoseconds into the plant's time. Throws an Error.
  Steering(const TuneGoal& goal, Plant& plant, MarkCollector& marks, std::function<double(std::int64_t)> seconds_of,
           Say say);

  /// If the plant fails, the command goes on untuned.
  double steer() override;
  /// Once the command has ended, and `steer` is no longer called.
  [[nodiscard]] Receipt finish(double used_j);

 private:
  [[nodiscard]] Tuner::News from_marks();
  [[nodiscard]] Tuner::News from_server();
  [[nodiscard]] Warning no_progress() const;

  TuneGoal goal_;
  MarkCollector& marks_;
  std::function<double(std::int64_t)> seconds_of_;
  Say say_;
  Tuner tuner_;
  StepFinder finder_;
  std::vector<Step> steps_;
  std::optional<TokenCounters> counters_;
  ServerPace server_;
  std::string server_failure_;
  bool has_progress_ = false;
  bool has_said_none_ = false;
  std::optional<Warning> failure_;
};

}  // namespace truewatt
