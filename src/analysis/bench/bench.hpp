#pragma once

#include <map>
#include <utility>

#include "analysis/bench/trial.hpp"

namespace truewatt {

/// By subject and trial. Saves work when a recording is analysed again as it grows.
using TrialCache = std::map<std::pair<int, int>, TrialStudy>;

/// A benchmark's recording is analysed as one, unless the options ask about a stretch of its time.
inline bool wants_bench_result(const Measurement& recording, const AnalysisOptions& options) {
  return recording.plan && options.from.empty() && options.to.empty() && options.each.empty();
}
/// The result of `bench`, from its recording alone. Throws an Error if no trial was finished.
BenchResult analyze_bench(const Measurement& recording, const AnalysisOptions& asked, TrialCache* cache = nullptr);

}  // namespace truewatt
