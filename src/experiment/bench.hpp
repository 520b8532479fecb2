#pragma once

#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "analysis/bench/bench.hpp"
#include "control/scoped_settings.hpp"
#include "experiment/bench_options.hpp"
#include "experiment/workload.hpp"
#include "live/busy_gpus.hpp"
#include "platform/process/orphans.hpp"
#include "record/marks/mark_memory.hpp"

namespace truewatt {

/// The parameter under which a benchmark names its MIG layout.
constexpr const char* kLayoutParameter = "mig_layout";

using Tell = std::function<void(const std::string&)>;

/// Carries out the audit protocol, and writes what it does into the recording, from which alone the result comes.
class Bench {
 public:
  /// `arguments` are what the recording names as its command. Create it before any thread. `later` are settings
  /// that `body` will apply, so that a bad one is refused before a MIG layout is touched.
  Bench(BenchOptions options, const std::vector<std::string>& arguments, Tell tell,
        const std::vector<RequestedSettings>& later = {});

  /// Takes the baselines, runs the setup line, then `body`, then the cleanup line. On Ctrl-C or a failure, the
  /// finished trials count.
  BenchResult conduct(const std::function<void()>& body);

  // For `body`:
  std::vector<std::unique_ptr<Workload>> workloads(const std::vector<std::vector<std::string>>& commands);
  /// Returns its number. Before each stretch of its work, the GPUs get the options' MIG layout of this index, if there
  /// are any, and `prepare` is called.
  int add(std::shared_ptr<Workload> workload, std::function<void()> prepare = {}, std::size_t layout = 0);
  void warm_up(const std::vector<int>& subjects);
  /// Interleaved, and in a new random order each round.
  void run_trials(std::vector<int> subjects);
  /// Throws an Error if other work is using a GPU that the user has not named. Its energy would be in the figures too.
  void require_own_gpus() const;
  void note_plan(const Plan& part) { recorder_->writer().note_plan(part); }
  [[nodiscard]] WorkloadContext context() { return {*recorder_, signals_}; }
  /// Of the trials so far.
  BenchResult result();
  [[nodiscard]] const Discovery& discovery() const { return discovery_; }
  [[nodiscard]] ScopedSettings& scoped() { return scoped_; }
  [[nodiscard]] Measurement recording();
  /// After `conduct`: whether a setting is not put back, or the recording is not where it was asked for.
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] Measurement finished_recording() const { return recorder_->read(); }

 private:
  struct Subject {
    std::shared_ptr<Workload> workload;
    std::function<void()> prepare;
    int trials = 0;
    double trial_s = 0;  ///< expected
  };
  [[nodiscard]] std::vector<Holding> others() const;
  void discover();
  void try_layouts(std::vector<RequestedSettings> to_check);
  void use_layout(std::size_t index);
  void baseline(IdleState state);
  void find_server();
  void plan_phase_shifts(const Measurement& recording, Interval warm_up);
  void trial(int number);
  bool phases_need_more_trials();
  bool wants_more_trials(double started);
  [[nodiscard]] Goal goal() const;

  BenchOptions options_;
  Tell tell_;
  StopSignals signals_;
  ScopedSettings scoped_;
  MarkMemory marks_;
  std::optional<Chat> chat_;
  Discovery discovery_;
  std::unique_ptr<Recorder> recorder_;
  std::vector<Subject> subjects_;
  std::optional<std::size_t> layout_;                 // in force
  std::optional<std::vector<Holding>> known_others_;  // after the setup line, which may have started them
  std::optional<Orphans> orphans_;
  bool has_left_running_ = false;
  bool has_failed_ = false;
  bool is_part_time_ = false;
  double shift_period_s_ = 0;  ///< of the part-time sensor, if there is one
  TrialCache cache_;
  std::mt19937 random_{std::random_device()()};
};

}  // namespace truewatt
