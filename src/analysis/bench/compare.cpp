#include "analysis/bench/compare.hpp"

#include <fmt/format.h>

#include <cmath>
#include "core/base/error.hpp"
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

void describe_devices(const std::vector<DeviceResult>& devices, Entry& entry) {
  bool all_known = true;
  for (const DeviceResult& own : devices) {
    if (!own.in_total) continue;
    const auto add = [&](const std::string& key, const std::string& value) {
      std::string& list = entry.conditions[key];
      if (!value.empty() && !contains(list, value)) list += (list.empty() ? "" : ", ") + value;
    };
    const std::string uuid = entry.simulated ? own.device.identity.key() : own.device.identity.global_key();
    all_known = all_known && !uuid.empty();
    entry.identity += uuid + " ";
    add("devices", own.device.name);
    add("driver", own.device.driver);
    const auto limit = own.status.find(Quantity::kPowerLimit);
    add("power limit", limit == own.status.end() ? "" : fmt::format("{:g} W", limit->second.most));
  }
  if (!all_known) entry.identity.clear();
}

std::vector<DeviceResult> devices_from_json(const nlohmann::json& list) {
  std::vector<DeviceResult> devices;
  for (const nlohmann::json& item : list) {
    DeviceResult& device = devices.emplace_back();
    device.in_total = item.value("in_total", true);
    device.device.name = item.value("name", "");
    from_facts(item.value("facts", Facts{}), device.device);
    const nlohmann::json::json_pointer limit("/status/enforced_limit_w/max");
    if (item.contains(limit)) device.status[Quantity::kPowerLimit].most = item.at(limit).get<double>();
  }
  return devices;
}

/// Without its trials, all of a figure's interval is taken for noise.
Arm arm_from_json(const nlohmann::json& figure, std::size_t trials, double tolerance) {
  const double joules = figure.at("energy_j");
  const double raw_j = json_number(figure, "/raw_j").value_or(std::nan(""));
  if (!figure.contains("errors")) {
    const double reach_j =
        std::max(joules - figure.at("low_j").get<double>(), figure.at("high_j").get<double>() - joules);
    return {{joules, raw_j, ErrorBudget({.independent_j = reach_j})}, trials, tolerance};
  }
  const nlohmann::json& errors = figure.at("errors");
  const ErrorSums sums{errors.at("trials_j"), errors.at("shared_j"), errors.at("below_j"), errors.at("above_j")};
  if (json_at(figure, "/budget").is_null()) return {{joules, raw_j, ErrorBudget(sums)}, trials, tolerance, sums};
  ErrorBudget budget;
  for (const nlohmann::json& term : figure.at("budget")) {
    if (const auto source = error_source_named(term.at("source").get<std::string>()))
      budget.add(*source, {term.at("below_j"), term.at("above_j")});
  }
  return {{joules, raw_j, ErrorBudget(sums)}, trials, tolerance, budget.sums_of(ErrorScope::kModel)};
}

Entry entry_from(const std::string& label, const nlohmann::json& result, bool marginal) {
  const bool of_bench = result.at("schema") == "truewatt.bench/1";
  if (result.contains("benchmarks") || result.at("schema") == "truewatt.sweep/1")
    throw Error(label + " holds several benchmarks, which it compares itself", "give files of one benchmark each");
  Entry entry{.label = label,
              .boundary = result.at("boundary"),
              .scaled = result.value("scaled", false),
              .simulated = result.value("simulated", false),
              .complete = result.value("complete", true)};
  entry.exit_status = static_cast<int>(json_number(result, "/exit_status").value_or(0));
  entry.stop_signal = static_cast<int>(json_number(result, "/stop_signal").value_or(0));
  entry.left_work_running = std::ranges::any_of(json_at(result, "/warnings"), [](const nlohmann::json& warning) {
    return from_name<WarningCode>(json_string(warning, "/code")) == WarningCode::kLeftRunning;
  });
  if (entry.scaled) entry.factor = result.at("scaling").at("factor");
  describe_devices(devices_from_json(result.value("devices", nlohmann::json::array())), entry);
  const bool per_token = of_bench && !result.at("per_token").is_null();
  const nlohmann::json& figures = result.at(per_token ? "per_token" : of_bench ? "per_iteration" : "total");
  const nlohmann::json figure = figures.is_null() ? figures
                                : marginal        ? figures.at("marginal")
                                : of_bench        ? figures.at("gross")
                                                  : figures;
  if (figure.is_null() || figure.at("energy_j").is_null()) {
    throw Error(fmt::format("{} has no {} energy", label, marginal ? "marginal" : "gross"),
                marginal ? "gross is never compared with marginal; leave out --marginal" : "measure it again");
  }
  entry.figure =
      arm_from_json(figure, of_bench ? result.at("trials").size() : 0, (of_bench ? result : figures).at("tolerance"));
  entry.what = fmt::format("{} per {}",
                           marginal ? "energy above " + figure.at("idle").get<std::string>() + " idle" : "gross energy",
                           per_token ? "output token" : "iteration");
  if (marginal || of_bench) return entry;
  for (const nlohmann::json& region : json_at(result, "/regions")) {
    const double count = region.at("count");
    if (!(json_number(region, "/energy_j") > 0) || !(json_number(region, "/duration_s") > 0) || count < 1) continue;
    const Arm all = arm_from_json(region, 0, entry.figure.tolerance);
    entry.regions[region.at("name")] = {
        {all.energy.scaled(1 / count), 0, all.tolerance}, region.at("duration_s").get<double>() / count, count};
  }
  return entry;
}

void require_alike(const Entry& a, const Entry& b) {
  const auto refuse = [&](const std::string& of_a, const std::string& of_b, const std::string& remedy) {
    if (of_a != of_b)
      throw Error(fmt::format("{} is {}, and {} is {}", a.label, printable(of_a), b.label, printable(of_b)), remedy);
  };
  const auto reach = [](const Entry& e) {
    return fmt::format("at the boundary '{}'{}", e.boundary, e.scaled ? fmt::format(", scaled by {:g}", e.factor) : "");
  };
  refuse(reach(a), reach(b), "measure or analyze both with the same --boundary and factors");
  refuse(a.what, b.what, "compare results of the same kind");
  refuse(a.simulated ? "simulated" : "measured", b.simulated ? "simulated" : "measured", "measure both");
  for (const Entry* entry : {&a, &b}) {
    if (!(entry->figure.energy.joules > 0))
      throw Error(entry->label + " used no energy that can be told from zero, so there is no ratio",
                  "compare gross energy");
  }
}

RegionChange change_of(const std::string& name, const Entry::Call& a, const Entry::Call& b, bool same_devices) {
  constexpr double kMainly = 0.75;
  Comparison found;
  welch_ratio_interval(a.figure, b.figure, same_devices, found);
  RegionChange change{name,         found.of_a, found.of_b, found.ratio, found.low, found.high, b.seconds / a.seconds,
                      found.verdict};
  // A ratio to a figure that may be 0 has no upper end, yet the two can still lie apart.
  if (found.of_b.low_j() > 2 * found.of_a.high_j()) change.verdict = Change::kMore;
  if (found.of_a.low_j() > 2 * found.of_b.high_j()) change.verdict = Change::kLess;
  if (change.verdict == Change::kCannotTell || !found.of_a.resolved() || !found.of_b.resolved()) return change;
  const double by_time = std::log(change.time_ratio) / std::log(change.ratio);
  change.cause = std::abs(by_time) < 1 - kMainly       ? Cause::kPower
                 : std::abs(by_time - 1) < 1 - kMainly ? Cause::kTime
                                                       : Cause::kBoth;
  return change;
}

std::vector<RegionChange> region_changes(const Entry& a, const Entry& b, bool same_devices) {
  std::vector<std::pair<double, RegionChange>> by_size;
  for (const auto& [name, call] : a.regions) {
    const auto other = b.regions.find(name);
    const RegionChange change = other == b.regions.end() ? RegionChange{name, call.figure.energy}
                                                         : change_of(name, call, other->second, same_devices);
    const bool is_sure = !change.of_b || change.verdict != Change::kCannotTell;
    by_size.emplace_back(
        is_sure ? std::abs(change.of_b.value_or(Energy{}).joules - call.figure.energy.joules) * call.count : 0, change);
  }
  for (const auto& [name, call] : b.regions) {
    if (!a.regions.contains(name))
      by_size.emplace_back(call.figure.energy.joules * call.count,
                           RegionChange{name, std::nullopt, call.figure.energy});
  }
  std::ranges::stable_sort(by_size, std::greater{}, [](const auto& entry) { return entry.first; });
  std::vector<RegionChange> changes;
  changes.reserve(by_size.size());
  for (auto& entry : by_size) changes.push_back(std::move(entry.second));
  return changes;
}

}  // namespace

Entry entry_of(const BenchResult& whole, const Benchmark& benchmark) {
  const Result& setting = whole.setting;
  const auto figures = benchmark.per_token ? benchmark.per_token : benchmark.per_iteration;
  Entry entry{benchmark.label,
              {figures.value_or(GrossAndMarginal{}).gross, benchmark.trials.size(), setting.total.tolerance},
              benchmark.per_token ? "gross energy per output token" : "gross energy per iteration",
              std::string(name_of(setting.boundary)),
              setting.scaling.factor(),
              setting.scaling.is_scaled(),
              setting.simulated};
  describe_devices(benchmark.devices, entry);
  entry.identity = "one recording";
  return entry;
}

Entry entry_from_json(const std::string& label, const std::string& text, bool marginal) {
  try {
    return entry_from(label, parse_json(text), marginal);
  } catch (const nlohmann::json::exception&) {
    throw Error(label + " is not a whole result of truewatt",
                "give the --json output of bench, run or analyze, or a recording");
  }
}

std::optional<Warning> shortcoming_of(const Entry& entry) {
  if (entry.exit_status != 0)
    return Warning{WarningCode::kFailedCommand, entry.label,
                   fmt::format("its command failed with status {}", entry.exit_status), ""};
  if (entry.stop_signal != 0)
    return Warning{WarningCode::kIncomplete, entry.label,
                   fmt::format("its command was stopped by signal {}", entry.stop_signal), ""};
  if (entry.left_work_running)
    return Warning{WarningCode::kLeftRunning, entry.label,
                   "its command left processes running, whose later work is not counted", ""};
  if (!entry.complete) return Warning{WarningCode::kIncomplete, entry.label, "it is marked incomplete", ""};
  return std::nullopt;
}

Comparison compare(const Entry& a, const Entry& b) {
  require_alike(a, b);
  // A whole run may stand against a benchmark's iteration.
  const bool are_runs = a.figure.trials == 0 && b.figure.trials == 0;
  const std::string what = are_runs ? a.what.substr(0, a.what.rfind(" per ")) + " per run" : a.what;
  Comparison comparison{a.label, b.label, what, a.boundary, a.scaled, a.simulated};
  const bool same_devices = !a.identity.empty() && a.identity == b.identity;
  welch_ratio_interval(a.figure, b.figure, same_devices, comparison);
  if (!a.regions.empty() && !b.regions.empty()) comparison.regions = region_changes(a, b, same_devices);
  std::vector<Warning>& warnings = comparison.warnings;
  if (!same_devices) {
    warnings.push_back({WarningCode::kNotAlike, "", "the two are not known to come from the same devices",
                        "the interval includes each one's calibration error"});
  }
  for (const auto& [key, value] : a.conditions) {
    const std::string other = fact(b.conditions, key);
    if (value != other)
      warnings.push_back({WarningCode::kNotAlike, "",
                          fmt::format("they differ in {}: {} against {}", key, quote(value), quote(other)),
                          "that alone can change the energy"});
  }
  for (const Entry* entry : {&a, &b}) {
    if (entry->figure.trials < 2)
      warnings.push_back({WarningCode::kSingleRun, entry->label,
                          "one run does not show how much runs vary, so the verdict holds for these runs only",
                          "use truewatt bench"});
    if (const auto shortcoming = shortcoming_of(*entry)) warnings.push_back(*shortcoming);
  }
  return comparison;
}

}  // namespace truewatt
