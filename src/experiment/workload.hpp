#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/data/event.hpp"
#include "platform/process/stop_signals.hpp"
#include "record/recorder.hpp"

namespace truewatt {

/// What a workload can use while it is measured.
struct WorkloadContext {
  Recorder& recorder;
  const StopSignals& signals;

  [[nodiscard]] double now() const { return recorder.now(); }
};

/// Work done, as the protocol counts it. Steps are iterations, or a server's output tokens.
struct Done {
  double seconds = 0;
  double steps = 0;
};

/// How much work is enough. One iteration is always done.
struct Goal {
  double seconds = 0;
  double steps = 0;
  double steps_within_s = kForever;  ///< the steps are waived if they would take longer
  double repeats = 0;

  [[nodiscard]] bool is_met(Done done) const {
    return done.seconds >= seconds && (done.steps >= steps || done.seconds * steps > steps_within_s * done.steps);
  }
  [[nodiscard]] Goal share(double part) const { return {seconds * part, steps * part, steps_within_s * part}; }
};

/// One stretch of unbroken work.
struct WorkInterval {
  Interval time;
  double iterations = 0;
  double output_tokens = 0;
  Done done;
  double repeats = 0;  ///< commands run or requests sent
};

class Workload {
 public:
  virtual ~Workload() = default;
  /// `trial` is -1 during the warm-up. Throws an Error, or Stopped.
  virtual WorkInterval work(const Goal& goal, int subject, int trial) = 0;
  /// Whether it can stop and start again without leaving its steady state.
  [[nodiscard]] virtual bool can_pause() const { return true; }

  std::string label;
  std::map<std::string, double> settings;
  Parameters parameters;
};

/// With a `region`, each of its occurrences is an iteration; otherwise each run is.
std::unique_ptr<Workload> command_workload(const WorkloadContext& context, std::vector<std::string> command,
                                           std::string region);

}  // namespace truewatt
