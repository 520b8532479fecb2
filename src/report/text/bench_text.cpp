#include <fmt/format.h>

#include <cmath>
#include <span>
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/bench_report.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

std::string alone(const Energy& energy) { return EnergyFormat(energy.high_j()).with_interval(energy); }

std::string both(const GrossAndMarginal& figures, double times, bool in_watt_hours) {
  const Energy gross = figures.gross.scaled(times);
  const EnergyFormat format(gross.high_j());
  const double watt_hours = gross.best_j() / 3600;
  const std::string other_unit =
      watt_hours < 0.1 ? significant(1e3 * watt_hours, 3) + " mWh" : significant(watt_hours, 3) + " Wh";
  return fmt::format("{}{} gross, {}", format.with_interval(gross), in_watt_hours ? " (" + other_unit + ")" : "",
                     figures.marginal ? format.with_interval(figures.marginal->scaled(times), true) + " marginal"
                                      : "no idle baseline");
}

void add_server_rows(const ServerFigures& server, Rows& rows) {
  const auto latency = [&](const char* label, const std::optional<Latency>& times) {
    if (times)
      rows.emplace_back(label, fmt::format("p50 {}, p95 {}, p99 {}", format_duration(times->median_s),
                                           format_duration(times->p95_s), format_duration(times->p99_s)));
  };
  if (server.prefill || server.decode) {
    rows.emplace_back("Of a request",
                      fmt::format("prefill {}, decode {}", server.prefill ? alone(*server.prefill) : "unresolved",
                                  server.decode ? alone(*server.decode) : "unresolved"));
  }
  const Tokens& tokens = server.tokens;
  rows.emplace_back(
      "Tokens",
      fmt::format("{} per second; {} in ({:.0f} cached) and {:.0f} out{}, in all {} requests",
                  significant(server.tokens_per_s, 3), tokens.input ? fmt::format("{:.0f}", *tokens.input) : "unknown",
                  tokens.cached, tokens.output, server.estimated ? " (ESTIMATED)" : "", server.requests));
  latency("First token", server.first_token);
  latency("Later tokens", server.per_token);
  if (const auto& within = server.within_limits) {
    rows.emplace_back(
        "Within limits",
        fmt::format("{:.0f}% of the requests{}", 100 * within->requests,
                    within->per_token ? "; " + alone(*within->per_token) + " per output token of those" : ""));
  }
}

std::string stamps(const BenchResult& result) {
  return fmt::format("{}{}{}", result.setting.simulated ? "  [SIMULATED]" : "",
                     result.setting.scaling.is_scaled() ? "  [SCALED]" : "", result.complete ? "" : "  [INCOMPLETE]");
}

std::string trial_table(const Benchmark& benchmark, const Style& style) {
  Table table({"trial", "time", benchmark.server ? "requests while steady" : "iterations", "tokens", "energy", "mean",
               "temperature", ""},
              1);
  const EnergyFormat format(benchmark.trials.front().energy.gross.high_j());
  int number = 0;
  for (const Trial& trial : benchmark.trials) {
    table.add({std::to_string(++number), format_duration(trial.duration_s), fmt::format("{:.5g}", trial.iterations),
               trial.output_tokens > 0 ? fmt::format("{:.0f}", trial.output_tokens) : "",
               format.plain(trial.energy.gross.best_j(), trial.energy.gross),
               trial.duration_s > 0 ? format_watts(trial.energy.gross.best_j() / trial.duration_s) : "",
               trial.temperature_c ? fmt::format("{:.0f} C", *trial.temperature_c) : "",
               trial.too_hot       ? "throttled by heat"
               : trial.power_bound ? "throttled by the power limit"
                                   : ""});
  }
  return table.render(style);
}

std::string markdown(std::string_view text) {
  std::string out;
  for (const char c : printable(text))
    out += contains("\\`*_[]<>|#&~!$", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return out;
}

Rows main_figures_of(const BenchResult& result, const Benchmark& benchmark) {
  Rows rows;
  if (benchmark.per_token) rows.emplace_back("Per output token", both(*benchmark.per_token, 1, true));
  if (const auto& each = benchmark.per_iteration) {
    rows.emplace_back(result.is_server ? "Per request" : "Per iteration", both(*each, 1, result.is_server));
    if (!result.is_server)
      rows.emplace_back(
          "Time", format_duration(benchmark.duration_s) + " \u00b1 " + format_duration(benchmark.duration_reach_s));
    if (const std::string cost = describe_cost(result.setting.scaling, each->gross.scaled(1000)); !cost.empty())
      rows.emplace_back("Cost of 1,000", cost);
  } else {
    rows.emplace_back("Energy", "no figure, as no work was done");
  }
  if (benchmark.server) add_server_rows(*benchmark.server, rows);
  return rows;
}

void add_setting_rows(const Result& setting, Rows& rows) {
  rows.emplace_back("Covers", describe_coverage(setting));
  rows.emplace_back("Intervals", fmt::format("95%; calibration adds \u00b1{:.2g}%", 100 * setting.total.tolerance));
}

}  // namespace

Rows figures_of(const BenchResult& result, const Benchmark& benchmark) {
  Rows rows = main_figures_of(result, benchmark);
  if (const auto& each = benchmark.per_iteration) {
    if (result.is_server) rows.emplace_back("Per 1,000", both(*each, 1000, true));
    if (result.setting.tdp_w) {
      const double tdp_j = *result.setting.tdp_w * benchmark.duration_s;
      rows.emplace_back("TDP x time", EnergyFormat(tdp_j).plain(tdp_j, tdp_j / 20) + " each, for comparison");
    }
  }
  add_setting_rows(result.setting, rows);
  return rows;
}

std::string describe_comparison(const Comparison& c) {
  const int digits = c.high - c.low < 0.04 ? 1 : 0;
  const auto percent = [&](double ratio) { return 100 * std::abs(ratio - 1); };
  if (c.verdict == Change::kCannotTell)
    return fmt::format("B cannot be told from A: {1:+.{0}f}% ({2:+.{0}f} to {3:+.{0}f}%)", digits, 100 * (c.ratio - 1),
                       100 * (c.low - 1), 100 * (c.high - 1));
  return fmt::format("B uses {1:.{0}f}% {2} energy than A ({3:.{0}f} to {4:.{0}f}%)", digits, percent(c.ratio),
                     name_of(c.verdict), std::min(percent(c.low), percent(c.high)),
                     std::max(percent(c.low), percent(c.high)));
}

namespace {

std::string reason_for(const RegionChange& change) {
  if (!change.of_a || !change.of_b) return change.of_a ? "only in A" : "only in B";
  if (change.verdict == Change::kCannotTell) return "cannot tell";
  if (!change.cause) return std::string(name_of(change.verdict)) + ", but too unsure to say why";
  const std::string time = change.time_ratio > 1 ? "longer" : "shorter";
  const std::string power = change.ratio > change.time_ratio ? "more power" : "less power";
  return change.cause == Cause::kTime    ? time + " at about the same power"
         : change.cause == Cause::kPower ? power + " for about as long"
                                         : time + ", at " + power;
}

std::string changes_table(const std::vector<RegionChange>& changes, const Style& style) {
  constexpr std::size_t kMostRows = 15;
  if (changes.empty()) return "";
  // Adding 0 turns -0 into 0.
  const auto percent = [](double ratio) { return fmt::format("{:+.1f}%", std::round(1000 * (ratio - 1)) / 10 + 0.0); };
  const auto per_call = [](const std::optional<Energy>& energy) {
    return energy ? EnergyFormat(energy->high_j()).with_interval(*energy) : "";
  };
  Table table({"region", "A per call", "B per call", "energy", "time", "power", "change"}, 1);
  for (const RegionChange& change : std::span(changes).first(std::min(changes.size(), kMostRows))) {
    const auto in_both = [&](double ratio) { return change.of_a && change.of_b ? percent(ratio) : ""; };
    table.add({shortened(change.name, 40), per_call(change.of_a), per_call(change.of_b), in_both(change.ratio),
               in_both(change.time_ratio), in_both(change.ratio / change.time_ratio), reason_for(change)});
  }
  return "\n" + table.render(style) +
         (changes.size() > kMostRows ? fmt::format("  and {} more; --json has them all\n", changes.size() - kMostRows)
                                     : "");
}

}  // namespace

std::string render_comparison(const Comparison& c, const Style& style) {
  const EnergyFormat format(std::max(c.of_a.high_j(), c.of_b.high_j()));
  return fmt::format("{}{}\n\n  A  {}  {}\n  B  {}  {}\n  {}\n{}", style.bold(describe_comparison(c)),
                     c.simulated ? "  " + style.alert("[SIMULATED]") : "", format.with_interval(c.of_a),
                     shortened(c.a, 70), format.with_interval(c.of_b), shortened(c.b, 70),
                     style.dim(fmt::format("{} (boundary: {}{}), with 95% intervals", printable(c.what),
                                           printable(c.boundary), c.scaled ? ", scaled" : "")),
                     changes_table(c.regions, style) + render_warnings(c.warnings, style));
}

std::string render_bench(const BenchResult& result, const Style& style) {
  std::vector<std::string> parts;
  parts.reserve(result.comparisons.size() + result.benchmarks.size());
  for (const Comparison& comparison : result.comparisons) parts.push_back(render_comparison(comparison, style));
  for (const Benchmark& benchmark : result.benchmarks) {
    std::string out = style.bold(shortened(benchmark.label, 90)) + style.alert(stamps(result)) + "\n";
    Rows rows = style.verbose ? figures_of(result, benchmark) : main_figures_of(result, benchmark);
    if (!style.verbose && &benchmark == &result.benchmarks.back()) add_setting_rows(result.setting, rows);
    for (const auto& [label, text] : rows) out += fmt::format("  {:<17} {}\n", label, text);
    if (style.verbose) out += "\n" + trial_table(benchmark, style) + "\n";
    for (const AuditCheck& check : benchmark.audit) {
      if (style.verbose || !check.passed)
        out += fmt::format("  {}  {:<9} {}\n", check.passed ? "passed" : style.alert("FAILED"), check.check,
                           printable(check.detail));
    }
    parts.push_back(out);
  }
  return join(parts, "\n") + render_warnings(result.warnings, style);
}

std::string render_bench_markdown(const BenchResult& result) {
  std::string out;
  for (const Benchmark& benchmark : result.benchmarks) {
    out += fmt::format("## {}\n\n| Figure | Value |\n| --- | --- |\n", markdown(benchmark.label + stamps(result)));
    for (const auto& [label, text] : figures_of(result, benchmark))
      out += fmt::format("| {} | {} |\n", label, markdown(text));
    out += "\n| Check | Result | Evidence |\n| --- | --- | --- |\n";
    for (const AuditCheck& check : benchmark.audit)
      out += fmt::format("| {} | {} | {} |\n", check.check, check.passed ? "passed" : "**failed**",
                         markdown(check.detail));
    out += "\n";
  }
  for (const Comparison& c : result.comparisons)
    out += fmt::format("{}. A is {}, and B is {}.\n\n", describe_comparison(c), markdown(c.a), markdown(c.b));
  for (const Warning& warning : result.warnings) out += "- " + markdown(warning.message()) + "\n";
  return out;
}

}  // namespace truewatt
