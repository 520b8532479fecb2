#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace truewatt {

/// A fraction with its 95% interval.
struct Share {
  double fraction = 0;
  double low = 0;
  double high = 0;
};

/// What tuning did, against running throughout at the settings that it found.
struct Receipt {
  struct Use {
    std::string setting;
    double time_share = 0;
  };
  struct Phase {
    std::string region;
    double duration_s = 0;
    double step_s = 0;          ///< at the settings that were found
    std::string setting;        ///< the best one to hold for good
    std::string limit_options;  ///< that hold it; empty if it is what was found
    double saved = 0;           ///< by that setting, in this phase
    double slowdown = 0;
    std::vector<Use> used;  ///< the most used first
  };
  struct Truth {
    double saved = 0;
    double slowdown = 0;
  };

  bool simulated = false;
  double duration_s = 0;
  std::optional<double> most_slowdown;
  Share saved;
  Share slowdown;
  double saved_j = 0;
  Boundary boundary = Boundary::kGpu;
  std::vector<std::string> counted;  ///< the devices whose energy the saving is of
  double steps = 0;
  std::size_t control_stretches = 0;
  std::vector<Phase> phases;     ///< the longest first
  std::string limit_options;     ///< that hold the best setting for all of them, if there is one
  std::string apply;             ///< the command with those
  std::optional<Truth> truth;    ///< of a simulated job
  std::optional<Result> result;  ///< as `run` gives it, for this process's devices
  std::vector<Warning> warnings;
};

}  // namespace truewatt
