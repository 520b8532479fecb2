#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace truewatt {

/// What the audit asks for.
namespace protocol {
constexpr std::size_t kTrials = 4;
constexpr double kTrialS = 5;
constexpr std::size_t kIterations = 32;
constexpr double kIterationsWithinS = 30;
constexpr std::size_t kPhaseShifts = 8;
}  // namespace protocol

struct GrossAndMarginal {
  Energy gross;
  std::optional<Energy> marginal;  ///< absent without an idle baseline
};

struct Trial {
  Interval time;
  double duration_s = 0;  ///< of the work alone
  double iterations = 0;  ///< a request that straddles an edge counts in part
  double output_tokens = 0;
  int phase_shifts = 0;
  GrossAndMarginal energy;
  bool power_bound = false;
  bool too_hot = false;
  std::optional<double> temperature_c;
  std::optional<double> clock_mhz;
};

struct Latency {
  double median_s = 0;
  double p95_s = 0;
  double p99_s = 0;
};

struct Tokens {
  std::optional<double> input = 0;  ///< absent if the server does not say
  double output = 0;
  double cached = 0;
};

/// Of the requests that started within a trial.
struct WithinLimits {
  double requests = 0;              ///< the share that met the limits on latency
  double tokens = 0;                ///< and their share of the output
  std::optional<Energy> per_token;  ///< all energy, over their tokens alone
};

struct ServerFigures {
  std::size_t requests = 0;
  std::map<std::string, std::size_t> failures;  ///< how many of the requests failed, by cause
  Tokens tokens;                                ///< of the trials' successful requests
  Tokens with_warm_up;
  bool estimated = false;
  double tokens_per_s = 0;
  std::optional<Latency> first_token;
  std::optional<Latency> per_token;
  std::optional<WithinLimits> within_limits;
  std::optional<Energy> prefill;  ///< per request, where requests do not overlap and the readings resolve it
  std::optional<Energy> decode;
};

struct AuditCheck {
  std::string check;
  bool passed = false;
  std::string detail;
};

/// One command, one load on a server, or one point of a sweep.
struct Benchmark {
  std::string label;
  std::map<std::string, double> settings;  ///< such as "concurrency" or "power_limit_w"
  Parameters parameters;
  std::vector<Trial> trials;
  std::optional<GrossAndMarginal> per_iteration;
  std::optional<GrossAndMarginal> per_token;
  double duration_s = 0;  ///< per iteration
  double duration_reach_s = 0;
  std::optional<ServerFigures> server;
  std::vector<DeviceResult> devices;  ///< as in its first trial
  std::vector<AuditCheck> audit;
};

enum class Change { kLess, kMore, kCannotTell };
template <>
struct Names<Change> {
  static constexpr std::array<std::string_view, 3> kAll{"less", "more", "cannot tell"};
};

/// What a change of energy comes from.
enum class Cause { kTime, kPower, kBoth };
template <>
struct Names<Cause> {
  static constexpr std::array<std::string_view, 3> kAll{"time", "power", "both"};
};

/// One call of a region, in B against A.
struct RegionChange {
  std::string name;
  std::optional<Energy> of_a;  ///< absent where it did not run
  std::optional<Energy> of_b;
  double ratio = 1;
  double low = 1;
  double high = 1;
  double time_ratio = 1;
  Change verdict = Change::kCannotTell;
  std::optional<Cause> cause;  ///< if it has changed
};

/// B against A.
struct Comparison {
  std::string a;
  std::string b;
  std::string what;  ///< such as "gross energy per iteration"
  std::string boundary;
  bool scaled = false;
  bool simulated = false;
  Energy of_a;
  Energy of_b;
  double ratio = 1;
  double low = 1;
  double high = 1;
  Change verdict = Change::kCannotTell;
  std::vector<Warning> warnings;
  std::vector<RegionChange> regions;  ///< the largest change of energy first
};

struct BenchResult {
  Result setting;  ///< the analysis of one trial, for its boundary, devices and host
  bool complete = true;
  bool stopped = false;             ///< before its last trial
  std::optional<Energy> bare_idle;  ///< over one second
  std::optional<Energy> loaded_idle;
  bool is_server = false;
  Plan plan;
  std::vector<Benchmark> benchmarks;
  std::vector<Comparison> comparisons;  ///< of each later command with the first
  std::vector<Warning> warnings;
};

}  // namespace truewatt
