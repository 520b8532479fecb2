#include "analysis/analyze.hpp"

#include "analysis/bench/bench.hpp"
#include "analysis/bench/sweep.hpp"
#include "analysis/cluster/cluster.hpp"
#include "analysis/cluster/job_files.hpp"
#include "analysis/input/input.hpp"
#include "analysis/measurement_analysis.hpp"

namespace truewatt {

Outcome analyze(const std::vector<std::string>& paths, const FileOptions& options) try {
  if (paths.empty()) throw UsageError("there is no file to analyze", "give a recording, a log or a job's folder");
  const AnalysisOptions& asked = options.analysis;
  if (is_job(paths)) return analyze_job(paths, options.input, asked);
  if (!asked.waiting.empty())
    throw UsageError("--waiting is about the ranks of a job", "give the job's folder, or leave it out");
  InputOptions input = options.input;
  input.is_for_period = !asked.from.empty() || !asked.to.empty();
  const Measurement measurement = open_input(paths, input);
  const bool is_about_time = options.as_timeline || input.is_for_period || !asked.each.empty();
  if (!measurement.plan || measurement.requests || is_about_time) return analyze_measurement(measurement, asked);
  const AnalysisOptions of_trials{.selection = asked.selection};
  if (measurement.plan->goal.objective) return analyze_sweep(measurement, of_trials);
  return analyze_bench(measurement, of_trials);
} catch (const std::bad_alloc&) {
  std::vector<std::string> all = paths;
  if (!options.input.regions_file.empty()) all.push_back(options.input.regions_file);
  throw out_of_memory(all);
}

Outcome analyze(const std::vector<std::string>& paths, const std::vector<std::string>& settings) {
  FileOptions options;
  Options table;
  bind_analysis(table, options);
  table.apply(settings);
  return analyze(paths, options);
}

}  // namespace truewatt
