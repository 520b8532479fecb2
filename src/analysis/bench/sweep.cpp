#include "analysis/bench/sweep.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <set>
#include "analysis/bench/bench.hpp"
#include "analysis/input/excerpt.hpp"
#include "analysis/measurement_analysis.hpp"
#include "core/base/text.hpp"
#include "estimate/trials.hpp"

namespace truewatt {
namespace {

std::optional<std::size_t> best_by(const std::vector<SweepPoint>& points, const SweepGoal& goal) {
  const auto best =
      std::ranges::min_element(points, {}, [&](const SweepPoint& point) { return score_of(point, goal); });
  return best != points.end() && score_of(*best, goal) < kForever ? std::optional<std::size_t>(best - points.begin())
                                                                  : std::nullopt;
}

/// The point of the front that lies farthest below the line between its two ends.
std::optional<std::size_t> knee_of(const std::vector<SweepPoint>& points) {
  const SweepPoint fastest = std::ranges::min(points, {}, &SweepPoint::slowdown);
  const SweepPoint leanest = std::ranges::min(points, {}, [](const SweepPoint& point) { return point.energy.joules; });
  std::optional<std::size_t> knee;
  double deepest = 1e-9;
  for (std::size_t i = 0; i < points.size() && leanest.slowdown > fastest.slowdown; ++i) {
    const double depth =
        1 - (points[i].slowdown - fastest.slowdown) / (leanest.slowdown - fastest.slowdown) -
        (points[i].energy.joules - leanest.energy.joules) / (fastest.energy.joules - leanest.energy.joules);
    if (points[i].on_front && depth > deepest) std::tie(knee, deepest) = std::pair(i, depth);
  }
  return knee;
}

SweepChoice choose_among(std::vector<SweepPoint> points, const SweepGoal& goal, bool has_slowdowns) {
  if (points.empty()) return {};
  const double fastest_s = std::ranges::min(points, {}, &SweepPoint::duration_s).duration_s;
  if (!has_slowdowns) {
    for (SweepPoint& point : points) point.slowdown = point.duration_s / fastest_s - 1;
  }
  for (SweepPoint& point : points) {
    point.on_front = std::ranges::none_of(points, [&](const SweepPoint& other) {
      return other.slowdown < point.slowdown && other.energy.joules < point.energy.joules;
    });
  }
  return {"", points, best_by(points, goal), best_by(points, {.most_slowdown = 0.05}), knee_of(points)};
}

std::vector<SweepChoice> choose_per_phase(const Measurement& recording, const SweepResult& sweep,
                                          const AnalysisOptions& options) {
  constexpr std::size_t kMostPhases = 64;
  struct Trials {
    std::vector<Energy> energies;
    std::vector<Energy> times;
    std::vector<double> counts;
  };
  std::map<std::string, std::vector<SweepPoint>> points_of;
  for (const SweepPoint& whole : recording.regions.all.empty() ? std::vector<SweepPoint>{} : sweep.whole.points) {
    // A running program cannot change its own parameters from one phase to the next.
    if (whole.parameters != sweep.whole.points[sweep.whole.best.value_or(0)].parameters) continue;
    std::map<std::string, Trials> by_name;
    for (const Trial& trial : sweep.bench.benchmarks[whole.benchmark].trials) {
      for (const RegionResult& region : analyze_measurement(excerpt(recording, trial.time), options).regions) {
        if (region.count == 0 || region.duration_s <= 0) continue;
        Trials& own = by_name[region.name];
        own.energies.push_back(region.energy);
        own.times.push_back({region.duration_s});
        own.counts.push_back(static_cast<double>(region.count));
      }
    }
    for (const auto& [name, own] : by_name) {
      const Energy time = energy_per_unit(own.times, own.counts);
      points_of[name].push_back({whole.benchmark, whole.settings, whole.parameters,
                                 energy_per_unit(own.energies, own.counts), time.joules, time.independent_j()});
    }
  }
  std::vector<SweepChoice> phases;
  for (auto& [name, points] : points_of) {
    if (phases.size() < kMostPhases)
      phases.emplace_back(choose_among(std::move(points), sweep.bench.plan.goal, false)).phase = name;
  }
  return phases;
}

void warn_about_best(SweepResult& sweep) {
  const auto& points = sweep.whole.points;
  if (!sweep.whole.best) {
    sweep.bench.warnings.push_back({WarningCode::kEdgeOfRange, "", "no point meets the limits, so there is no best",
                                    "loosen them, or sweep higher settings"});
    return;
  }
  const SweepPoint& best = points[*sweep.whole.best];
  for (const auto& setting : best.settings) {
    std::set<double> tried;
    for (const SweepPoint& point : points)
      tried.insert(point.settings.contains(setting.first) ? point.settings.at(setting.first) : setting.second);
    if (tried.size() < 2 || (setting.second != *tried.begin() && setting.second != *tried.rbegin())) continue;
    sweep.bench.warnings.push_back({WarningCode::kEdgeOfRange, setting.first,
                                    fmt::format("the best point, {:g}, lies at the edge of the range", setting.second),
                                    "a better one may lie beyond it, if the device allows that"});
  }
  const auto alternatives = std::ranges::count_if(points, [&](const SweepPoint& other) {
    return &other != &best && other.slowdown <= best.slowdown &&
           other.energy.joules - best.energy.joules <
               std::hypot(other.energy.independent_j(), best.energy.independent_j());
  });
  if (alternatives > 0)
    sweep.bench.warnings.push_back(
        {WarningCode::kImprecise, "",
         fmt::format("{} point(s) that are no slower cannot be told from the best", alternatives),
         "add trials to tell them apart"});
}

std::string command_for(const SweepPoint& point, const Plan& plan) {
  std::string line = "sudo truewatt limit" + (plan.gpus.empty() ? "" : " --gpu " + join(plan.gpus, ","));
  const std::size_t bare = line.size();
  if (const auto layout = point.parameters.values.find("mig_layout"); layout != point.parameters.values.end())
    line += " --mig " + shell_word(layout->second);
  for (const auto& [key, pattern] : {std::pair{"power_limit_w", " --power {:g}W"},
                                     {"sm_clock_mhz", " --clock {:g}"},
                                     {"memory_clock_mhz", " --memory-clock {:g}"}}) {
    if (point.settings.contains(key)) line += fmt::format(fmt::runtime(pattern), point.settings.at(key));
  }
  const std::string& command = point.parameters.command;
  std::string load;
  for (const auto& [key, pattern] :
       {std::pair{"concurrency", "{:g} requests at a time"}, {"request_rate", "{:g} requests a second"}}) {
    if (point.settings.contains(key)) load = "# with " + fmt::format(fmt::runtime(pattern), point.settings.at(key));
  }
  line = line.size() == bare ? command : line + (command.empty() ? " --keep" : " -- " + command);
  return line + (line.empty() || load.empty() ? "" : "  ") + load;
}

}  // namespace

double score_of(const SweepPoint& point, const SweepGoal& goal) {
  if (!point.allowed || point.slowdown > goal.most_slowdown.value_or(kForever)) return kForever;
  return point.energy.joules * (goal.objective == Objective::kEnergyDelay ? point.duration_s : 1);
}

SweepChoice choose_point(const BenchResult& bench) {
  const SweepGoal goal = bench.plan.goal;
  const auto latencies = [](const Benchmark& one) {
    const ServerFigures server = one.server.value_or(ServerFigures{});
    return std::pair(server.first_token.value_or(Latency{kForever}).median_s,
                     server.per_token.value_or(Latency{kForever}).median_s);
  };
  std::pair quickest{kForever, kForever};
  for (const Benchmark& one : bench.benchmarks)
    quickest = {std::min(quickest.first, latencies(one).first), std::min(quickest.second, latencies(one).second)};
  std::vector<SweepPoint> points;
  for (std::size_t i = 0; i < bench.benchmarks.size(); ++i) {
    const Benchmark& one = bench.benchmarks[i];
    const auto& each = bench.is_server ? one.per_token : one.per_iteration;
    if (!each) continue;
    SweepPoint& point = points.emplace_back(
        SweepPoint{i, one.settings, one.parameters, each->gross, one.duration_s, one.duration_reach_s});
    if (!one.server) continue;
    const auto [first_s, later_s] = latencies(one);
    point.duration_s = 1 / one.server->tokens_per_s;
    point.duration_reach_s *= point.duration_s / one.duration_s;
    point.slowdown = std::fmax(first_s / quickest.first, later_s / quickest.second) - 1;
    point.allowed =
        first_s <= goal.most_first_token_s.value_or(kForever) && later_s <= goal.most_per_token_s.value_or(kForever);
  }
  return choose_among(std::move(points), goal, bench.is_server);
}

SweepResult analyze_sweep(const Measurement& recording, const AnalysisOptions& options) {
  SweepResult sweep{analyze_bench(recording, options)};
  std::ranges::stable_sort(sweep.bench.benchmarks, {},
                           [](const Benchmark& one) { return std::tie(one.parameters, one.settings); });
  // Holding the clocks down is what a sweep is for.
  std::erase_if(sweep.bench.warnings, [](const Warning& warning) { return warning.code == WarningCode::kPowerBound; });
  const SweepGoal goal = sweep.bench.plan.goal;
  sweep.goal = "least " + std::string(name_of(goal.objective.value_or(Objective::kEnergy))) +
               (goal.most_slowdown ? fmt::format(" within {:g}% slowdown", 100 * *goal.most_slowdown) : "") +
               (goal.most_first_token_s || goal.most_per_token_s ? " within the limits on latency" : "");
  sweep.whole = choose_point(sweep.bench);
  sweep.phases = choose_per_phase(recording, sweep, options);
  warn_about_best(sweep);
  if (sweep.whole.best) sweep.apply = command_for(sweep.whole.points[*sweep.whole.best], sweep.bench.plan);
  return sweep;
}

std::optional<std::size_t> next_place(const std::vector<std::optional<double>>& scores) {
  const std::size_t last = scores.size() - 1;
  // The top comes first, since slowdown is measured against it.
  for (const std::size_t place : {last, last / 2, last / 4}) {
    if (!scores[place]) return place;
  }
  const auto score = [&](long at) { return scores[at].value_or(kForever); };
  long best = std::ssize(scores) - 1;
  for (long at = best; at >= 0; --at) best = score(at) < score(best) ? at : best;
  long below = best - 1;
  long above = best + 1;
  while (below >= 0 && !scores[below]) --below;
  while (above < std::ssize(scores) && !scores[above]) ++above;
  if (above - below == 2) return std::nullopt;
  if (below >= 0 && above < std::ssize(scores) && score(below) < kForever && score(above) < kForever) {
    const double left = (score(below) - score(best)) / static_cast<double>(best - below);
    const double right = (score(above) - score(best)) / static_cast<double>(above - best);
    const double vertex = static_cast<double>(below + best) / 2 +
                          left / std::max(left + right, 1e-300) * static_cast<double>(above - below) / 2;
    const long place = std::clamp(std::lround(vertex), below + 1, above - 1);
    if (place != best) return place;
  }
  // With nothing measured below it, a point above that does about as well shows that the best lies between the two.
  if (below < 0 && above - best > 1 && above < std::ssize(scores) - 1 && scores.back() < kForever) {
    const double near_slope = (score(above) - score(best)) / static_cast<double>(above - best);
    const double far_slope =
        (scores.back().value_or(0) - score(above)) / static_cast<double>(std::ssize(scores) - 1 - above);
    if (near_slope < far_slope / 4) return (best + above) / 2;
  }
  return best - below >= above - best ? (best + below + 1) / 2 : (best + above) / 2;
}

}  // namespace truewatt
