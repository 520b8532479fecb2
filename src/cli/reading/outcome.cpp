#include "cli/reading/outcome.hpp"
#include <malloc.h>
#include "analysis/analyze.hpp"
#include "analysis/bench/sweep.hpp"
#include "analysis/cluster/cluster.hpp"
#include "analysis/cluster/job_files.hpp"
#include "analysis/input/input.hpp"
#include "report/bench_report.hpp"
#include "report/json/result_json.hpp"
#include "report/sweep_report.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {

namespace {

/// Each device's fit takes and frees the same megabytes. Getting them afresh from the kernel costs a quarter of the
/// time.
void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

}  // namespace

Outcome Outcome::of(const std::vector<std::string>& files, const InputOptions& input, const AnalysisOptions& options) {
  if (is_job(files)) {
    keep_freed_memory();
    return {analyze_job(files, input, options)};
  }
  const Measurement measurement = open_input(files, input);
  if (!wants_bench_result(measurement, options)) return {analyze(measurement, options)};
  AnalysisOptions of_trials = options;
  of_trials.curve = of_trials.stacks = false;
  of_trials.nodes_with_tracks = 0;
  if (measurement.plan->goal.objective) return {analyze_sweep(measurement, of_trials)};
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
