#include "analysis/bench/bench.hpp"

#include <algorithm>

#include "analysis/bench/audit.hpp"
#include "analysis/bench/compare.hpp"
#include "analysis/bench/server_figures.hpp"
#include "core/base/error.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

std::optional<GrossAndMarginal> per_unit(const std::vector<Trial>& trials, double Trial::*amount,
                                         const std::optional<Energy>& idle) {
  std::vector<Energy> gross;
  std::vector<Energy> marginal;
  std::vector<double> amounts;
  double seconds = 0;
  for (const Trial& trial : trials) {
    gross.push_back(trial.energy.gross);
    marginal.emplace_back(trial.energy.gross).joules -= idle.value_or(Energy{}).joules * trial.duration_s;
    amounts.push_back(trial.*amount);
    seconds += trial.duration_s;
  }
  if (mean(amounts) <= 0) return std::nullopt;
  GrossAndMarginal each{energy_per_unit(gross, amounts)};
  if (!idle) return each;
  // One baseline serves all trials, so its error does not average out.
  Energy error = idle->scaled(-seconds / (mean(amounts) * static_cast<double>(amounts.size())));
  error.joules = 0;
  each.marginal = energy_per_unit(marginal, amounts) += error;
  return each;
}

void add_up(Benchmark& benchmark, const std::optional<Energy>& idle) {
  std::vector<Energy> times;
  std::vector<double> iterations;
  for (Trial& trial : benchmark.trials) {
    if (idle) trial.energy.marginal = idle->scaled(-trial.duration_s) += trial.energy.gross;
    times.push_back({trial.duration_s});
    iterations.push_back(trial.iterations);
  }
  benchmark.per_iteration = per_unit(benchmark.trials, &Trial::iterations, idle);
  benchmark.per_token = per_unit(benchmark.trials, &Trial::output_tokens, idle);
  if (!benchmark.per_iteration) return;
  const Energy time = energy_per_unit(times, iterations);
  benchmark.duration_s = time.joules;
  benchmark.duration_reach_s = time.independent_j();
}

/// Each is told once. Those about rhythm are moot once the phases have been shifted.
void gather_warnings(const TrialStudy& study, std::vector<Warning>& all) {
  const bool shifted = study.trial.phase_shifts >= static_cast<int>(protocol::kPhaseShifts);
  for (const Warning& warning : study.result.warnings) {
    const auto is_same = [&](const Warning& w) { return w.code == warning.code && w.subject == warning.subject; };
    const bool of_rhythm = warning.code == WarningCode::kPartTime || warning.code == WarningCode::kAliasing;
    if (warning.code != WarningCode::kUnresolved && !(shifted && of_rhythm) && std::ranges::none_of(all, is_same))
      all.push_back(warning);
  }
}

/// A region's work is counted over the whole recording, so it can be shared out only if one command did all of it.
double tokens_per_occurrence(const Measurement& recording, const std::string& region) {
  const Regions& regions = recording.regions;
  const int name = regions.names.find(region);
  if (recording.events_of<event::Subject>().size() > 1 || !regions.work.contains(name) ||
      !regions.work.at(name).contains("tokens"))
    return 0;
  return regions.work.at(name).at("tokens") / static_cast<double>(std::ranges::count(regions.all, name, &Region::name));
}

}  // namespace

BenchResult analyze_bench(const Measurement& recording, const AnalysisOptions& asked, TrialCache* cache) {
  if (recording.events_of<event::Trial>().empty())
    throw Error("no trial was finished, so there is no figure", "let the benchmark run for longer");
  BenchResult result{.stopped = recording.events_of<event::Finished>().empty(),
                     .plan = recording.plan.value_or(Plan{}),
                     .warnings = recording.warnings};
  result.complete = recording.complete && !result.stopped;
  result.is_server = !result.plan.server.empty();
  AnalysisOptions options = asked;
  Selection& selection = options.selection = merge(asked.selection, recording.selection);
  if (selection.leaves_gpus_open()) selection.gpus = result.plan.server_gpus;
  for (const event::Idle& idle : recording.events_of<event::Idle>())
    (idle.state == IdleState::kBare ? result.bare_idle : result.loaded_idle) =
        study_idle(recording, idle.time, options);

  TrialCache own_cache;
  TrialCache& known = cache != nullptr ? *cache : own_cache;
  const std::string& region = result.plan.region;
  for (const event::Subject& subject : recording.events_of<event::Subject>()) {
    Benchmark benchmark{subject.label, subject.settings, subject.parameters};
    std::vector<TrialStudy> studies;
    for (const event::Trial& trial : recording.events_of<event::Trial>(subject.subject)) {
      const std::pair key(trial.subject, trial.trial);
      if (!known.contains(key)) known[key] = study_trial(recording, trial, region, options);
      Trial& own = benchmark.trials.emplace_back(studies.emplace_back(known[key]).trial);
      if (!region.empty()) own.output_tokens = own.iterations * tokens_per_occurrence(recording, region);
      result.complete = result.complete && studies.back().result.complete;
      gather_warnings(studies.back(), result.warnings);
    }
    if (studies.empty()) continue;
    if (result.benchmarks.empty()) result.setting = studies.front().result;
    benchmark.devices = studies.front().result.devices;
    add_up(benchmark, result.is_server ? result.loaded_idle : result.bare_idle);
    if (result.is_server)
      benchmark.server = server_figures(recording, subject.subject, benchmark, options, result.warnings);
    benchmark.audit = audit(recording, result, benchmark, studies);
    result.benchmarks.push_back(std::move(benchmark));
  }
  if (result.benchmarks.empty()) throw Error(recording.file + " has trials of nothing", "copy the file again");
  if (result.stopped)
    result.warnings.push_back(
        {WarningCode::kIncomplete, "", "the benchmark was stopped early, and these are its finished trials", ""});
  for (std::size_t i = 1; i < result.benchmarks.size() && !result.plan.goal.objective; ++i) {
    if (!result.benchmarks[0].per_iteration || !result.benchmarks[i].per_iteration) continue;
    result.comparisons.push_back(
        compare(entry_of(result, result.benchmarks[0]), entry_of(result, result.benchmarks[i])));
  }
  return result;
}

}  // namespace truewatt
