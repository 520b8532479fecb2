#pragma once

#include <string>

#include "core/results/demo_result.hpp"
#include "record/recorder.hpp"

namespace truewatt {

struct DemoPlan {
  std::string preset = "h100";
  std::size_t seed = 1;
  RecordOptions record;
};

/// Plays a training loop on the simulator, then samples, records and analyses it as `run` would. The analysis sees only
/// the readings and the marks. Time is simulated too, so that it needs no waiting and a busy machine cannot spoil it.
/// Throws an Error.
DemoResult run_demo_job(const DemoPlan& plan);

}  // namespace truewatt
