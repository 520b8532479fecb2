#pragma once

#include <string>

#include "core/formats/facts.hpp"
#include "core/results/bench_result.hpp"
#include "estimate/trials.hpp"

namespace truewatt {

/// A figure with all that decides whether it can be compared with another.
struct Entry {
  std::string label;
  Arm figure;
  std::string what;
  std::string boundary;
  double factor = 1;  ///< by which it was scaled
  bool scaled = false;
  bool simulated = false;
  bool complete = true;
  int exit_status = 0;
  int stop_signal = 0;
  bool left_work_running = false;
  Facts conditions;      ///< its "devices", "driver" and "power limit"
  std::string identity;  ///< of its devices; empty if that is not known
  struct Call {
    Arm figure;
    double seconds = 0;
    double count = 0;
  };
  std::map<std::string, Call> regions;
};

/// Its gross energy per token, or without tokens, per iteration.
Entry entry_of(const BenchResult& whole, const Benchmark& benchmark);
/// From the JSON of `bench`, `run` or `analyze`. Throws an Error.
Entry entry_from_json(const std::string& label, const std::string& text, bool marginal);

/// Why it does not stand for the whole of its work, if it does not.
std::optional<Warning> shortcoming_of(const Entry& entry);

/// Throws an Error if the two do not mean the same thing.
Comparison compare(const Entry& a, const Entry& b);

}  // namespace truewatt
