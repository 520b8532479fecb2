#pragma once

#include <vector>

#include "analysis/bench/trial.hpp"

namespace truewatt {

/// The eight checks of one benchmark, each with its evidence.
std::vector<AuditCheck> audit(const Measurement& recording, const BenchResult& whole, const Benchmark& benchmark,
                              const std::vector<TrialStudy>& studies);

}  // namespace truewatt
