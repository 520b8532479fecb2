#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/mig_layout.hpp"
#include "core/results/bench_result.hpp"
#include "live/setup.hpp"
#include "llm/chat.hpp"

namespace truewatt {

struct Protocol {
  std::size_t trials = protocol::kTrials;
  std::optional<double> trial_s;
  std::size_t iterations = protocol::kIterations;
  std::size_t phase_shifts = 0;  ///< 0 to go by the sensor
  double most_warm_up_s = 120;
  double idle_s = 2;
  std::optional<double> precision;
  double most_s = 600;  ///< when going on for precision
};

struct BenchOptions {
  std::function<void(const std::string&)> show_step = [](const std::string&) {};  ///< of the progress
  LiveOptions live;
  Protocol protocol;
  ServerOptions server;
  std::string region;
  std::string setup;
  std::string cleanup;
  std::vector<MigRequest> layouts;  ///< several only for a sweep
  bool is_sweep = false;            ///< it changes settings, and keeps all regions

  [[nodiscard]] bool changes_settings() const { return is_sweep || live.requested.any() || !layouts.empty(); }
  [[nodiscard]] bool is_server() const { return !server.url.empty(); }
  /// Four trials of a server make 30 s of steady state.
  [[nodiscard]] double trial_s() const { return protocol.trial_s.value_or(is_server() ? 7.5 : protocol::kTrialS); }
};

void bind_bench(Options& options, BenchOptions& bench);
/// Splits at each ":::". Throws a UsageError unless there are either commands or a server.
std::vector<std::vector<std::string>> commands_of(const std::vector<std::string>& words, const BenchOptions& bench);

}  // namespace truewatt
