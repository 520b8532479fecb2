#pragma once

#include "llm/token_counters.hpp"
#include "tune/tuner.hpp"

namespace truewatt {

struct LatencyLimits {
  std::optional<double> first_token_s;  ///< of the 99th percentile
  std::optional<double> per_token_s;

  [[nodiscard]] bool any() const { return first_token_s || per_token_s; }
};

/// Turns a server's counters into steps. A token is a step, and its pace is the time per output token, where the server
/// tells that: throughput says nothing while the server keeps up with its clients.
class ServerPace {
 public:
  explicit ServerPace(LatencyLimits limits) : limits_(limits) {}
  [[nodiscard]] Tuner::News news_of(const TokenCounters::Rise& rise, double now);
  /// Once counters have been seen.
  [[nodiscard]] std::optional<Warning> complaint() const;

 private:
  struct Lateness {
    double late = 0;
    double all = 0;
  };

  LatencyLimits limits_;
  std::array<Lateness, 2> so_far_;
  double waiting_ = 0;
  int rises_of_queue_ = 0;
  bool lacks_histogram_ = false;
};

}  // namespace truewatt
