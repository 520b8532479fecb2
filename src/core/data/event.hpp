#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/data/device.hpp"
#include "core/data/request.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

enum class Objective { kEnergy, kEnergyDelay };
template <>
struct Names<Objective> {
  static constexpr std::array<std::string_view, 2> kAll{"energy", "energy x delay"};
};

/// What a sweep is to find.
struct SweepGoal {
  std::optional<Objective> objective;  ///< nothing if there is no sweep
  std::optional<double> most_slowdown;
  std::optional<double> most_first_token_s;
  std::optional<double> most_per_token_s;
};

/// What an experiment sets out to measure. It is recorded in parts, as they become known.
struct Plan {
  std::string server;
  std::string model;
  std::string region;  ///< whose occurrences are the iterations
  std::vector<std::string> server_gpus;
  std::vector<std::string> gpus;  ///< as the user named them
  SweepGoal goal;
};

/// A sweep's choice of values for its command.
struct Parameters {
  Labels values;
  std::string command;  ///< with those filled in, as a shell line

  auto operator<=>(const Parameters&) const = default;
};

enum class IdleState { kBare, kLoaded };
template <>
struct Names<IdleState> {
  static constexpr std::array<std::string_view, 2> kAll{"bare", "loaded"};
};

namespace event {

/// When it happened, and to which of the things under test; -1 for none.
struct Head {
  Interval time;
  int subject = -1;
  int trial = -1;
};

struct Subject : Head {
  std::string label;
  std::map<std::string, double> settings;  ///< such as "concurrency" or "power_limit_w"
  Parameters parameters;
};
struct WarmUp : Head {};
struct Idle : Head {
  IdleState state = IdleState::kBare;
};
struct Trial : Head {
  int phase_shifts = 0;
  double tail_s = 0;  ///< of rest after it
};
/// One unbroken stretch of a trial.
struct Work : Head {
  double iterations = 0;
  double output_tokens = 0;
};
struct Request : Head {
  std::string error;  ///< empty if it succeeded
  double output_tokens = 0;
  double cached_tokens = 0;
  bool estimated = false;  ///< the server did not count its tokens
  std::optional<double> input_tokens;
  std::optional<double> first_token_s;
  bool is_short = false;  ///< of the length that was asked for
};
/// What a server's counters rose by since they were last read.
struct Counted : Head {
  TokenCounts tokens;
  double uncounted = 0;  ///< requests that are running at its end, and whose tokens count only once they finish
};
struct Finished : Head {};

}  // namespace event

/// Something that an experiment did while it recorded.
using Event = std::variant<event::Subject, event::WarmUp, event::Idle, event::Trial, event::Work, event::Request,
                           event::Counted, event::Finished>;

}  // namespace truewatt
