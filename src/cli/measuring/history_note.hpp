#pragma once

#include <functional>

#include "cli/command.hpp"
#include "core/results/bench_result.hpp"
#include "core/results/past_run.hpp"
#include "core/results/receipt.hpp"

namespace truewatt {

/// Leaves a command's entry in the history. A failure to do so is told, and fails nothing.
class HistoryNote {
 public:
  void bind(Options& options);
  /// Before the work starts, which may change the commit.
  void begin(RunKind kind, const Words& command, const std::string& recording);

  void add(const Result& result) const;
  /// An entry for each of its benchmarks.
  void add(const BenchResult& result) const;
  void add(const Receipt& receipt, int exit_status) const;
  /// For one whose result is not known here, as a job's is not to its ranks.
  void add_without_result(int exit_status) const;

 private:
  /// `fill` completes the entry, and returns its result's JSON.
  void store(const std::function<std::string(PastRun&)>& fill) const;

  PastRun begun_;
  bool is_wanted_ = true;
};

}  // namespace truewatt
