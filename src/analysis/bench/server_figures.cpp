#include "analysis/bench/server_figures.hpp"

#include <fmt/format.h>

#include "analysis/input/excerpt.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/statistics.hpp"
#include "core/base/text.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

void add_tokens(const event::Request& request, Tokens& tokens) {
  tokens.output += request.output_tokens;
  tokens.cached += request.cached_tokens;
  tokens.input =
      tokens.input && request.input_tokens ? std::optional(*tokens.input + *request.input_tokens) : std::nullopt;
}

std::optional<Latency> latency_of(const std::vector<double>& seconds) {
  return seconds.empty() ? std::nullopt
                         : std::optional(Latency{median(seconds), quantile(seconds, 0.95), quantile(seconds, 0.99)});
}

/// A request's output, and whether it came soon enough.
struct Timeliness {
  double tokens = 0;
  bool is_in_time = false;
};

WithinLimits within_limits(const std::vector<Timeliness>& verdicts, const std::optional<GrossAndMarginal>& per_token) {
  WithinLimits found;
  double all = 0;
  for (const Timeliness& one : verdicts) {
    all += one.tokens;
    found.tokens += one.is_in_time ? one.tokens : 0;
    found.requests += one.is_in_time ? 1 / static_cast<double>(verdicts.size()) : 0;
  }
  if (found.tokens == 0 || !per_token) return found;
  found.tokens /= all;
  double squares = 0;
  for (const Timeliness& one : verdicts) squares += square(one.tokens * ((one.is_in_time ? 1 : 0) - found.tokens));
  Energy& each = found.per_token.emplace(per_token->gross.scaled(1 / found.tokens));
  each.budget.add(ErrorSource::kRequestLength, each.best_j() * kZ95 * std::sqrt(squares) / (all * found.tokens));
  return found;
}

/// Where requests overlap, one's prefill runs beside another's decoding, and no sensor can tell them apart.
void split_phases(Measurement recording, std::vector<event::Request> requests, const AnalysisOptions& options,
                  ServerFigures& figures) {
  std::ranges::sort(requests, {}, [](const event::Request& request) { return request.time.start; });
  Regions regions;
  const int prefill = regions.names.intern("prefill");
  const int decode = regions.names.intern("decode");
  for (const event::Request& request : requests) {
    if (!regions.all.empty() && request.time.start < regions.all.back().time.end) return;
    const double first_token = request.time.start + request.first_token_s.value_or(request.time.length());
    regions.all.push_back({{request.time.start, first_token}, prefill});
    regions.all.push_back({{first_token, request.time.end}, decode});
  }
  const Interval all{requests.front().time.start, requests.back().time.end};
  // How the phases' lengths vary between requests stands for how their energies do.
  std::array<std::vector<Energy>, 2> lengths;
  for (const Region& region : regions.all) lengths.at(region.name).push_back({region.time.length()});
  for (const event::Request& other : recording.events_of<event::Request>()) {
    if (other.subject != requests.front().subject || !all.contains(other.time.middle()))
      regions.all.push_back({other.time, regions.names.intern("other")});
  }
  recording.regions = std::move(regions);
  const Result result = analyze_measurement(excerpt(recording, all), options);
  for (const auto& [phase, figure] : {std::pair{prefill, &figures.prefill}, {decode, &figures.decode}}) {
    const auto region = std::ranges::find(result.regions, recording.regions.names[phase], &RegionResult::name);
    if (region == result.regions.end() || !region->energy.resolved()) continue;
    Energy each = region->energy.scaled(1 / static_cast<double>(requests.size()));
    const Energy length = energy_per_unit(lengths.at(phase), std::vector(requests.size(), 1.0));
    if (length.joules > 0)
      each.budget.add(ErrorSource::kRequestLength, each.best_j() * length.independent_j() / length.joules);
    *figure = each;
  }
}

void warn_of_requests(const ServerFigures& figures, std::vector<Warning>& warnings) {
  std::vector<std::string> causes;
  std::size_t failed = 0;
  for (const auto& [cause, count] : figures.failures) {
    failed += count;
    if (causes.size() < 3) causes.push_back(fmt::format("{}x {}", count, cause));
  }
  if (failed > 0) {
    warnings.push_back({WarningCode::kFailedRequests, "",
                        fmt::format("{} of {} requests failed ({})", failed, figures.requests, join(causes, "; ")),
                        "their energy is counted and their tokens are not"});
  }
  if (figures.estimated) {
    warnings.push_back(
        {WarningCode::kEstimatedTokens, "",
         "the server gave no usage figures, so each chunk of its stream is taken for one token",
         "if chunks hold several, the energy per token is too high; use a server that supports stream_options"});
  }
  if (figures.tokens.input && figures.tokens.cached > *figures.tokens.input / 2) {
    warnings.push_back({WarningCode::kCachedPrompts, "",
                        fmt::format("{:.0f}% of the input tokens came from the server's cache",
                                    100 * figures.tokens.cached / *figures.tokens.input),
                        "prefill is nearly free for those; use longer prompts, or turn the cache off, unless real "
                        "traffic is like that"});
  }
}

}  // namespace

ServerFigures server_figures(const Measurement& recording, int subject, const Benchmark& benchmark,
                             const AnalysisOptions& options, std::vector<Warning>& warnings) {
  const std::vector<Trial>& trials = benchmark.trials;
  const SweepGoal limits = recording.plan.value_or(Plan{}).goal;
  ServerFigures figures;
  std::vector<Timeliness> verdicts;
  std::vector<event::Request> served;
  std::vector<double> first_token;
  std::vector<double> per_token;
  for (const event::Request& request : recording.events_of<event::Request>(subject)) {
    const bool failed = !request.error.empty();
    if (!failed) add_tokens(request, figures.with_warm_up);
    if (request.trial < 0 || request.trial >= std::ssize(trials)) continue;
    ++figures.requests;
    if (failed) {
      ++figures.failures[request.error];
      verdicts.emplace_back();
      continue;
    }
    served.push_back(request);
    add_tokens(request, figures.tokens);
    figures.estimated = figures.estimated || request.estimated;
    if (!request.first_token_s || !trials[request.trial].time.contains(request.time.start)) continue;
    first_token.push_back(*request.first_token_s);
    if (request.output_tokens > 1)
      per_token.push_back((request.time.length() - first_token.back()) / (request.output_tokens - 1));
    verdicts.push_back({request.output_tokens, first_token.back() <= limits.most_first_token_s.value_or(kForever) &&
                                                   (request.output_tokens <= 1 ||
                                                    per_token.back() <= limits.most_per_token_s.value_or(kForever))});
  }
  if (limits.most_first_token_s || limits.most_per_token_s)
    figures.within_limits = within_limits(verdicts, benchmark.per_token);
  if (const auto count = std::ranges::count(served, true, &event::Request::is_short)) {
    warnings.push_back(
        {WarningCode::kNotAlike, "",
         fmt::format("{} of {} answers were shorter than was asked for, so the load differs from the plan", count,
                     served.size()),
         "use a server that follows ignore_eos, and give it room for the longest request"});
  }
  double seconds = 0;
  for (const Trial& trial : trials) {
    seconds += trial.duration_s;
    figures.tokens_per_s += trial.output_tokens;
  }
  figures.tokens_per_s /= seconds;
  figures.first_token = latency_of(first_token);
  figures.per_token = latency_of(per_token);
  if (!served.empty() && figures.failures.empty()) split_phases(recording, served, options, figures);
  warn_of_requests(figures, warnings);
  return figures;
}

}  // namespace truewatt
