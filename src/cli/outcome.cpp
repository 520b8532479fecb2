#include "cli/outcome.hpp"
#include "analysis/analyze.hpp"
#include "analysis/cluster.hpp"
#include "analysis/input.hpp"
#include "analysis/job_files.hpp"
#include "analysis/sweep.hpp"
#include "report/bench_report.hpp"
#include "report/result_json.hpp"
#include "report/result_text.hpp"
#include "report/sweep_report.hpp"

namespace truewatt {

Outcome Outcome::of(const std::vector<std::string>& files, const InputOptions& input, const AnalysisOptions& options) {
  if (is_job(files)) return {analyze_job(files, input, options)};
  const Measurement measurement = open_input(files, input);
  if (!wants_bench_result(measurement, options)) return {analyze(measurement, options)};
  AnalysisOptions of_trials = options;
  of_trials.curve = of_trials.stacks = false;
  of_trials.nodes_with_tracks = 0;
  if (is_sweep(measurement)) return {analyze_sweep(measurement, of_trials)};
  return {analyze_bench(measurement, of_trials)};
}

std::string Outcome::text(const Style& style) const {
  if (const auto* sweep = std::get_if<SweepResult>(&result)) return render_sweep(*sweep, style);
  if (const auto* bench = std::get_if<BenchResult>(&result)) return render_bench(*bench, style);
  return render_result(std::get<Result>(result), style);
}

void Outcome::write_json(std::ostream& out) const {
  if (const auto* sweep = std::get_if<SweepResult>(&result)) return write_sweep_json(*sweep, out);
  if (const auto* bench = std::get_if<BenchResult>(&result)) return write_bench_json(*bench, out);
  write_result_json(std::get<Result>(result), out);
}

}  // namespace truewatt
