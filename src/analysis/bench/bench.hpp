#pragma once

#include <map>
#include <utility>

#include "analysis/bench/trial.hpp"

namespace truewatt {

/// By subject and trial. Saves work when a recording is analysed again as it grows.
using TrialCache = std::map<std::pair<int, int>, TrialStudy>;

/// The result of `bench`, from its recording alone. Throws an Error if no trial was finished.
BenchResult analyze_bench(const Measurement& recording, const AnalysisOptions& asked, TrialCache* cache = nullptr);

}  // namespace truewatt
