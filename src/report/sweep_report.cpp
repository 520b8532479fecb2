#include "report/sweep_report.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <set>
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "report/bench_report.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

/// The setting by which the points differ in load; empty if they do not.
std::string load_setting(const SweepChoice& choice) {
  for (const char* key : {"request_rate", "concurrency"}) {
    std::set<double> values;
    for (const SweepPoint& point : choice.points)
      values.insert(point.settings.contains(key) ? point.settings.at(key) : 0);
    if (values.size() > 1 && !values.contains(0)) return key;
  }
  return "";
}

/// Energy against load, where that is swept, and else against slowdown.
std::string plot_points(const SweepChoice& choice) {
  constexpr int kWidth = 56;
  constexpr int kHeight = 10;
  const std::string load = load_setting(choice);
  const auto joules = [](const SweepPoint& point) { return point.energy.joules; };
  const auto across = [&](const SweepPoint& point) {
    return load.empty() ? 100 * point.slowdown : point.settings.at(load);
  };
  // A server that streams nothing has no latency, and so no slowdown.
  if (!std::ranges::all_of(choice.points, [&](const SweepPoint& point) { return std::isfinite(across(point)); }))
    return "";
  const auto [left, right] = std::ranges::minmax(choice.points, {}, across);
  const auto [least, most] = std::ranges::minmax(choice.points, {}, joules);
  if (across(left) == across(right) || joules(most) == joules(least)) return "";
  std::vector<std::string> rows(kHeight, std::string(kWidth, ' '));
  for (std::size_t i = 0; i < choice.points.size(); ++i) {
    const SweepPoint& point = choice.points[i];
    char& cell = rows.at(std::lround((kHeight - 1) * (joules(most) - joules(point)) / (joules(most) - joules(least))))
                     .at(std::lround((kWidth - 1) * (across(point) - across(left)) / (across(right) - across(left))));
    if (cell != 'B')
      cell = i == choice.best ? 'B' : !point.allowed ? 'x' : i == choice.knee ? 'K' : point.on_front ? '*' : 'o';
  }
  const EnergyFormat format(joules(most));
  std::string out = "\n";
  for (int row = 0; row < kHeight; ++row) {
    const Energy& label = (row == 0 ? most : least).energy;
    out += fmt::format("  {:>10} |{}\n", row == 0 || row == kHeight - 1 ? format.plain(label.joules, label) : "",
                       rows[row].substr(0, rows[row].find_last_not_of(' ') + 1));
  }
  const auto label = [&](const SweepPoint& point) {
    return load.empty() ? fmt::format("{:.0f}%", across(point)) : fmt::format("{:g}", across(point));
  };
  return out + fmt::format(
                   "{:13}+{:-<{}}\n{:14}{:<28}{:>28}\n{:14}B best, K knee, * on the Pareto front, o beaten on both "
                   "counts{}\n",
                   "", "", kWidth, "", label(left), label(right) + " " + (load.empty() ? "slowdown" : load), "",
                   std::ranges::all_of(choice.points, &SweepPoint::allowed) ? "" : ", x too slow");
}

std::string describe_choice(const SweepChoice& choice, std::optional<std::size_t> chosen) {
  if (!chosen) return "none";
  const SweepPoint& point = choice.points[*chosen];
  const double fastest_j = std::ranges::min(choice.points, {}, &SweepPoint::slowdown).energy.joules;
  return fmt::format("{}: {}, {:+.1f}% energy and {:+.1f}% slowdown against the fastest", describe_point(point),
                     EnergyFormat(point.energy.high_j()).with_interval(point.energy),
                     100 * (point.energy.joules / fastest_j - 1), 100 * point.slowdown);
}

void write_choice(const SweepResult& sweep, const SweepChoice& choice, JsonWriter& json) {
  const auto write_point = [&](std::string_view key, const SweepPoint& point) {
    json.object(key, [&] {
      if (!point.settings.contains("power_limit_w")) json.null("power_limit_w");
      for (const auto& [name, value] : point.settings) json.number(name, value);
      json.facts("parameters", to_facts(point.parameters));
      json.number("duration_s", point.duration_s);
      json.number("duration_low_s", point.duration_s - point.duration_reach_s);
      json.number("duration_high_s", point.duration_s + point.duration_reach_s);
      json.energy(point.energy);
      json.number("slowdown", point.slowdown);
      json.flag("pareto", point.on_front);
      if (sweep.bench.is_server) json.flag("within_limits", point.allowed);
    });
  };
  json.array("points", choice.points, [&](const SweepPoint& point) { write_point("", point); });
  for (const auto& [key, chosen] :
       {std::pair{"best", choice.best}, {"best_within_5_percent", choice.best_within_5_percent}, {"knee", choice.knee}})
    chosen ? write_point(key, choice.points[*chosen]) : json.null(key);
  if (choice.phase.empty()) json.text("per", sweep.bench.is_server ? "output token" : "iteration");
}

}  // namespace

std::string describe_point(const SweepPoint& point) {
  static const Labels kPatterns{
      {"power_limit_w", "{:g} W"}, {"sm_clock_mhz", "{:g} MHz"}, {"memory_clock_mhz", "memory {:g} MHz"}};
  std::vector<std::string> parts;
  for (const auto& [key, value] : point.settings)
    parts.push_back(kPatterns.contains(key) ? fmt::format(fmt::runtime(kPatterns.at(key)), value)
                                            : fmt::format("{} {:g}", printable(key), value));
  for (const auto& [key, value] : point.parameters.values)
    parts.push_back(key == "mig_layout" ? "MIG " + shortened(value, 80) : shortened(key + "=" + value, 40));
  return join(parts, ", ");
}

std::string roles_of(const SweepChoice& choice, std::size_t point) {
  std::vector<std::string> roles;
  if (point == choice.best) roles.emplace_back("best");
  if (point == choice.best_within_5_percent) roles.emplace_back("best within 5%");
  if (point == choice.knee) roles.emplace_back("knee");
  if (roles.empty() && choice.points[point].on_front) roles.emplace_back("front");
  return join(roles, ", ");
}

Rows findings_of(const SweepResult& sweep) {
  Rows rows{{"Best", describe_choice(sweep.whole, sweep.whole.best)},
            {"Within 5%", describe_choice(sweep.whole, sweep.whole.best_within_5_percent)}};
  for (const SweepChoice& phase : sweep.phases)
    rows.emplace_back("Phase", quote(phase.phase) + " at " + describe_choice(phase, phase.best));
  rows.emplace_back("Goal", sweep.goal);
  rows.emplace_back("Covers", describe_coverage(sweep.bench.setting));
  std::set<std::string> failed;
  for (const Benchmark& one : sweep.bench.benchmarks) {
    for (const AuditCheck& check : one.audit) {
      if (!check.passed) failed.insert(check.check);
    }
  }
  rows.emplace_back("Audit", failed.empty() ? "passed at every point"
                                            : "FAILED at some points: " + join({failed.begin(), failed.end()}, ", "));
  if (!sweep.apply.empty()) rows.emplace_back("To apply", printable(sweep.apply));
  return rows;
}

std::string render_sweep(const SweepResult& sweep, const Style& style) {
  const SweepChoice& whole = sweep.whole;
  std::string out = style.bold(sweep.bench.is_server ? "Per output token" : "Per iteration") + ", with 95% intervals" +
                    (sweep.bench.setting.simulated ? "  " + style.alert("[SIMULATED]") : "") + "\n\n";
  if (whole.points.empty()) return out + "  No point gave a figure.\n" + render_warnings(sweep.bench.warnings, style);
  const EnergyFormat format(whole.points.front().energy.high_j());
  Table table({"point", "energy", "time", "slowdown", "first token p50/p99", "per token p50/p99", "within limits", ""},
              1);
  for (std::size_t i = 0; i < whole.points.size(); ++i) {
    const SweepPoint& point = whole.points[i];
    const ServerFigures server = sweep.bench.benchmarks[point.benchmark].server.value_or(ServerFigures{});
    const auto latency = [](const std::optional<Latency>& times) {
      return times ? format_duration(times->median_s) + " / " + format_duration(times->p99_s) : "";
    };
    table.add({describe_point(point), format.with_interval(point.energy),
               fmt::format("{} \u00b1 {:.1f}%", format_duration(point.duration_s),
                           100 * point.duration_reach_s / point.duration_s),
               fmt::format("{:.1f}%", 100 * point.slowdown), latency(server.first_token), latency(server.per_token),
               server.within_limits ? fmt::format("{:.0f}%", 100 * server.within_limits->requests) : "",
               roles_of(whole, i)});
  }
  out += table.render(style) + plot_points(whole) + "\n";
  for (const auto& [label, text] : findings_of(sweep)) out += fmt::format("  {:<11} {}\n", label, text);
  return out + render_warnings(sweep.bench.warnings, style);
}

void write_sweep_json(const SweepResult& sweep, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.sweep/1");
    write_bench_setting(sweep.bench, json);
    json.text("goal", sweep.goal);
    write_choice(sweep, sweep.whole, json);
    if (const std::string load = load_setting(sweep.whole); !load.empty()) json.text("load", load);
    json.text("apply", sweep.apply);
    json.objects("phases", sweep.phases, [&](const SweepChoice& phase) {
      json.text("name", phase.phase);
      write_choice(sweep, phase, json);
    });
    json.objects("benchmarks", sweep.bench.benchmarks, [&](auto& one) { write_benchmark(sweep.bench, one, json); });
    json.warnings(sweep.bench.warnings);
  });
}

}  // namespace truewatt
