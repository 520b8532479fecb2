#include "report/text/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kMostExplained = 5;

std::string explain_budget(const std::string& subject, const Energy& energy, const Style& style) {
  const auto largest = energy.budget.largest();
  if (!largest) return "";
  const EnergyFormat format(energy.high_j());
  const EnergyFormat of_error(energy.max_deviation_j());
  const auto size = [&](double joules) { return joules > 0 ? of_error.plain(joules, energy.max_deviation_j()) : ""; };
  std::vector<ErrorBudget::Term> terms = energy.budget.terms();
  std::ranges::stable_sort(terms, std::greater{}, [](auto& term) { return term.reach.below_j + term.reach.above_j; });
  Table table({"source", "below", "above", "what it is"}, 1);
  for (const auto& [source, reach] : terms)
    table.add({std::string(info_of(source).name), size(reach.below_j), size(reach.above_j),
               std::string(info_of(source).meaning)});
  const Energy without{energy.joules, 0, ErrorBudget(energy.budget.sums_without(*largest))};
  return fmt::format("\n{} {}\n{}  Without {}: {}. To narrow it, {}.\n", style.bold("Error budget of " + subject + ":"),
                     format.with_interval(energy), table.render(style), info_of(*largest).name,
                     format.with_interval(without), info_of(*largest).remedy);
}

std::string_view reason_for(const ChannelResult& channel, const FitSummary& fit) {
  if (channel.channel.model.is_trusted()) return "it was given, so at most its delay is fitted";
  static constexpr std::array<std::string_view, 5> kReasons{
      "it is the one expected of this sensor, and no marked work says otherwise",
      "it fits the few marked edges best, which cannot rule out the others", "it fits the marked edges best",
      "it fits the marked edges best, with the time that the work was queued in its delay",
      "it fits the marked work far better than the expected model"};
  return kReasons.at(static_cast<std::size_t>(fit.basis));
}

std::string explain_fit(const ChannelResult& channel, const FitSummary& fit, const Style& style) {
  static constexpr std::array<std::string_view, 5> kMethods{"a fit to", "a corrected sum of",
                                                            "a corrected sum over about", "the counter's rise over",
                                                            "the sum that is stated by"};
  static constexpr std::array<std::string_view, 4> kFates{"chosen", "plausible, so the interval spans it", "ruled out",
                                                          "too slow for the readings"};
  std::string out = fmt::format("\n{} {} {} readings\n", style.bold(printable(channel.channel.id) + ":"),
                                kMethods.at(static_cast<std::size_t>(fit.method)), fit.readings);
  if (const auto& noise = fit.noise) {
    out += fmt::format(
        "  Within a phase, power varies by {} from reading to reading and by {} over {}, and drifts by {}.\n",
        format_watts(noise->white_w), format_watts(noise->fast_w), format_duration(noise->fast_time_s),
        format_watts(noise->slow_w));
  }
  if (fit.models.empty()) return out;
  Table table({"model", "delay", "log odds", "outcome"}, 1);
  const std::optional<double> best = fit.models.front().neg_log_posterior;
  for (const TriedModel& tried : fit.models) {
    table.add({describe_model(tried.model), fmt::format("{:.1f} ms", 1e3 * tried.model.delay_s),
               best && tried.neg_log_posterior ? fmt::format("{:.1f}", *best - *tried.neg_log_posterior) : "",
               std::string(kFates.at(static_cast<std::size_t>(tried.fate)))});
  }
  out += table.render(style);
  if (std::ranges::count(fit.models, ModelFate::kChosen, &TriedModel::fate) > 1)
    return out + "  The estimate is the mean of the chosen, as the readings cannot tell them apart.\n";
  return out + fmt::format("  The first was chosen because {}.\n", reason_for(channel, fit));
}

std::string explain_channels(const Result& result, const Style& style) {
  std::string out;
  std::size_t count = 0;
  for (const ChannelResult& channel : result.channels) {
    if (channel.fit && ++count <= kMostExplained) out += explain_fit(channel, *channel.fit, style);
  }
  return out +
         (count > kMostExplained ? fmt::format("\n  --json has {} more channels.\n", count - kMostExplained) : "");
}

std::string explain(const Result& result, const Style& style) {
  std::string out = explain_budget("the total", result.total.energy.value_or(Energy{}), style);
  std::vector<const RegionResult*> regions;
  for (const RegionResult& region : result.regions) regions.push_back(&region);
  std::ranges::stable_sort(regions, std::greater{}, [](auto* region) { return region->energy.max_deviation_j(); });
  for (const RegionResult* region : std::span(regions).first(std::min(regions.size(), kMostExplained)))
    out += explain_budget(quote(region->name), region->energy, style);
  if (regions.size() > kMostExplained)
    out += fmt::format("\n  --json has {} regions with narrower intervals.\n", regions.size() - kMostExplained);
  return out + explain_channels(result, style);
}

std::string explain(const BenchResult& bench, const Style& style) {
  std::string out;
  for (const Benchmark& one : std::span(bench.benchmarks).first(std::min(bench.benchmarks.size(), kMostExplained))) {
    const auto each = one.per_token ? one.per_token : one.per_iteration;
    out += explain_budget(quote(one.label) + (one.per_token ? " per token" : " per iteration"),
                          each.value_or(GrossAndMarginal{}).gross, style);
  }
  return out + "\nIn the first trial:\n" + explain_channels(bench.setting, style);
}

std::string explain(const SweepResult& sweep, const Style& style) { return explain(sweep.bench, style); }

}  // namespace

std::string render_explanation(const Outcome& outcome, const Style& style) {
  return std::visit([&](const auto& result) { return explain(result, style); }, outcome);
}

}  // namespace truewatt
