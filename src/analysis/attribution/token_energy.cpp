#include "analysis/attribution/token_energy.hpp"

#include <fmt/format.h>

#include <span>

#include "core/base/statistics.hpp"
#include "core/base/units.hpp"

namespace truewatt {

void add_token_energy(const Measurement& measurement, const std::function<std::optional<Energy>(Interval)>& energy_of,
                      Result& result) {
  std::vector<event::Counted> all = measurement.events_of<event::Counted>();
  if (all.empty()) return;
  TokenEnergy& found = result.token_energy.emplace();
  std::erase_if(all, [&](const event::Counted& one) { return !result.window.contains(one.time.end); });
  // A server that counts a request as it ends would credit tokens from before the start, and miss the last ones. So
  // the count runs from one request's end to another's, or from a moment with none running.
  const auto is_edge = [](const event::Counted& one) { return one.uncounted == 0 || one.tokens.output > 0; };
  const auto first = std::ranges::find_if(all, is_edge);
  const auto end = std::find_if(all.rbegin(), all.rend(), is_edge).base();
  std::vector<double> steps;
  for (auto one = first; one < end; ++one) {
    if (one->tokens.output > 0) steps.push_back(one->tokens.output);
    if (one != first) found.tokens += one->tokens;
  }
  if (found.tokens.output == 0) {
    result.warnings.push_back({WarningCode::kImprecise, "",
                               "the server counted no output token from start to end, so there is no figure per token",
                               "record for longer: llama.cpp and SGLang count a request only when it ends"});
    return;
  }
  const event::Counted& last = *(end - 1);
  found.time = {first->time.end, last.time.end};
  if (found.time.length() < 0.9 * result.window.length() - 1) {
    result.warnings.push_back(
        {WarningCode::kIncomplete, "",
         fmt::format("tokens were counted for only {} of {}, and the figure per token is of that time",
                     format_duration(found.time.length()), format_duration(result.window.length())),
         "record for many requests' time, and check that the server answered throughout"});
  }
  found.per_output_token = energy_of(found.time);
  if (!found.per_output_token) return;
  Energy& each = *found.per_output_token = found.per_output_token->scaled(1 / found.tokens.output);
  // Requests that ran on at an edge had made any share of their tokens, and may well have kept in step.
  double doubt = std::max(first->uncounted, last.uncounted) * mean(steps) / 2 / found.tokens.output;
  for (const event::Counted& edge : {*first, last})
    doubt += edge.uncounted > 0 ? edge.time.length() / found.time.length() : 0;
  each.budget.add(ErrorSource::kTokenCount, each.best_j() * (doubt + 1 / found.tokens.output));
}

}  // namespace truewatt
