#include "report/text/result_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "report/guide/findings.hpp"
#include "report/text/bill_text.hpp"
#include "report/text/cluster_text.hpp"

namespace truewatt {
namespace {

std::string detail(const Style& style, std::string text) { return style.verbose ? std::move(text) : ""; }

std::string share_of_total(const Energy& part, const Result& result) {
  const double total_j = result.total.energy.value_or(Energy{}).best_j();
  if (total_j <= 0) return "";
  const double percent = std::min(100 * part.best_j() / total_j, 100.0);
  return fmt::format("{}{:.{}f}%", part.resolved() ? "" : "~", percent, percent < 9.5 && part.resolved() ? 1 : 0);
}

std::string watts_or_dash(const std::optional<double>& watts) { return watts ? format_watts(*watts) : "n/a"; }

std::string plain_beside(const Energy& energy, const EnergyFormat& format) {
  const double percent = energy.best_j() > 0 ? 100 * (energy.raw_j / energy.best_j() - 1) : 0;
  const std::string plain = format.plain(energy.raw_j, energy);
  return std::abs(percent) < 0.5 || !energy.resolved() ? plain : fmt::format("{} ({:+.0f}%)", plain, percent);
}

std::string note_on(const Energy& energy) {
  if (energy.resolved()) return "";
  const auto largest = energy.budget.largest();
  return largest ? fmt::format("unresolved [{}]", info_of(*largest).name) : "unresolved";
}

std::string title(const Result& result, const Style& style) {
  const std::string subject = result.command ? shortened(join(result.command->arguments, " "), 70) : result.file;
  std::string text = style.bold(subject);
  if (result.window.length() > 0) text += ", " + format_duration(result.window.length());
  if (result.command && result.command->exit_status.value_or(0) != 0) {
    text += fmt::format(", exit status {}", result.command->exit_status.value_or(0));
  }
  if (result.simulated) text += "  " + style.alert("[SIMULATED]");
  if (result.scaling.is_scaled()) text += "  " + style.alert("[SCALED]");
  if (!result.complete) text += "  " + style.alert("[INCOMPLETE]");
  return text + "\n\n";
}

std::string headline(const Result& result, const Style& style) {
  std::string out;
  const auto line = [&](std::string_view label, const std::string& text) {
    out += fmt::format("  {:<11} {}\n", label, text);
  };
  const Usage& total = result.total;
  const std::string calibration = fmt::format("calibration adds \u00b1{:.2g}%", 100 * total.tolerance);
  if (total.energy) {
    const Energy& energy = *total.energy;
    const EnergyFormat format(energy.high_j());
    const std::string watt_hours = energy.best_j() >= 3.6e6  ? significant(energy.best_j() / 3.6e6, 3) + " kWh; "
                                   : energy.best_j() >= 3600 ? significant(energy.best_j() / 3600, 3) + " Wh; "
                                                             : "";
    line("Energy", style.bold(format.with_interval(energy)) +
                       style.dim(fmt::format("  ({}95% interval; {})", watt_hours, calibration)));
    if (const auto largest = energy.budget.largest(); !energy.resolved())
      line("", largest ? fmt::format("unresolved; the main doubt is {}", info_of(*largest).meaning) : "unresolved");
    if (result.sharing && result.command)
      line("Own share",
           format.with_interval(result.sharing->own) + style.dim("  (an estimate, as the devices were shared)"));
    line("Plain sum", plain_beside(energy, format));
    if (result.above_idle) {
      const AboveIdle& above = *result.above_idle;
      line("Above idle",
           format.with_interval(above.marginal, true) + style.dim("  (idle: " + format_watts(above.idle_w) + ")"));
      if (above.after.low_j() > 0 && style.verbose)
        line("After exit", format.with_interval(above.after) + " more above idle");
    }
    if (const std::string cost = describe_cost(result.scaling, energy); !cost.empty()) line("Cost", cost);
    if (result.token_energy) out += render_token_energy(*result.token_energy, style);
    if (result.tdp_w && style.verbose) {
      const double tdp_j = *result.tdp_w * result.window.length();
      line("TDP x time", format.plain(tdp_j, tdp_j / 20) + style.dim("  (for comparison; not a measurement)"));
    }
    const bool several = std::ranges::count(result.devices, true, &DeviceResult::in_total) > 1;
    line("Power", fmt::format("{} mean, {} peak{}", watts_or_dash(total.mean_w), watts_or_dash(total.peak_w),
                              several ? style.dim("  (the devices' peaks added up)") : ""));
  } else {
    line("Power", style.bold(watts_or_dash(total.mean_w)) + style.dim("  (" + calibration + ")"));
  }
  line("Covers", describe_coverage(result));
  return out;
}

/// A line for each reason to leave columns out.
std::string columns_left_out(const LogAccount& input) {
  constexpr std::size_t kMostNames = 4;
  std::map<ColumnUse, std::vector<std::string>, std::greater<>> names;
  for (const auto& [name, use] : input.other_columns) {
    if (use >= ColumnUse::kNoPower) names[use].push_back(shortened(name, 30));
  }
  std::string out;
  for (const auto& [use, its_names] : names) {
    out += fmt::format("  {:<11} {}: {} {}\n", out.empty() ? "Left out" : "", describe_some(its_names, kMostNames),
                       its_names.size() > 1 ? "each" : "it", describe(use));
  }
  return out;
}

std::string inputs(const Result& result) {
  constexpr std::size_t kMostColumns = 3;
  std::string out;
  for (const LogAccount& input : result.inputs) {
    std::vector<std::string> parts;
    for (const LogAccount::UsedColumn& column :
         std::span(input.columns).first(std::min(input.columns.size(), kMostColumns)))
      parts.push_back(
          fmt::format("{} ({}, {})", shortened(column.name, 40), printable(column.unit), name_of(column.kind)));
    if (input.columns.size() > kMostColumns)
      parts.push_back(fmt::format("{} more", input.columns.size() - kMostColumns));
    out += fmt::format("  {:<11} {}{}{}; times: {}; {} rows skipped\n", out.empty() ? "Read as" : "", input.format,
                       parts.empty() ? "" : ": ", join(parts, ", "), input.times, input.skipped_rows);
    out += columns_left_out(input);
  }
  return out;
}

std::string processes(const Result& result, const Style& style) {
  constexpr std::size_t kMostRows = 10;
  if (!result.sharing || !result.total.energy) return "";
  const Sharing& parts = *result.sharing;
  const EnergyFormat format(result.total.energy->high_j());
  Table table({"used by", "estimated share", ""}, 1);
  const auto add = [&](const std::string& who, const Energy& energy) {
    if (energy.high_j() > 0) table.add({who, format.with_interval(energy), energy.resolved() ? "" : "unresolved"});
  };
  add("this command", parts.own);
  add("other programs", parts.others);
  for (const ProcessShare& one : std::span(parts.processes).first(std::min(parts.processes.size(), kMostRows))) {
    if (one.process > 0 && one.owner == Whose::kOther)
      add(fmt::format("  {} {} on {}", one.name.empty() ? "process" : shortened(one.name, 40), one.process,
                      printable(one.device)),
          one.energy);
  }
  add("unattributed", parts.unattributed);
  add("idle", parts.idle);
  return "\n" + table.render(style) +
         (parts.is_idle_known ? ""
                              : "  A device was never seen at rest, so its idle power lies within these shares.\n");
}

std::string sensor_of(const Result& result, const DeviceResult& device) {
  const ChannelResult* channel = result.channel_of(device);
  if (channel == nullptr) return "";
  std::string origin = shortened(channel->channel.origin, 40);
  if (!is_power(channel->channel.quantity)) return origin + " (counter)";
  if (!channel->usage.energy) return origin;
  const ModelPrior& prior = channel->channel.model;
  const std::string source =
      prior.source == ModelSource::kPreset ? "preset " + printable(prior.name) : std::string(name_of(prior.source));
  return fmt::format("{}: {} ({}{})", origin, describe_model(channel->model), source,
                     channel->model_refined ? ", refined here" : "");
}

std::string devices(const Result& result, const Style& style) {
  if (result.devices.size() == 1) {
    const DeviceResult& device = result.devices.front();
    const std::string name = device.device.name.empty() ? "" : shortened(device.device.name, 40) + ", ";
    return detail(style, fmt::format("  {:<11} {}{}\n", "Sensor", name, sensor_of(result, device)));
  }
  double largest = 0;
  for (const DeviceResult& device : result.devices)
    largest = std::max(largest, device.usage.energy.value_or(Energy{}).high_j());
  const EnergyFormat format(largest);
  Table table({"device", "share", "energy", "plain sum", "above idle", "mean", "peak", detail(style, "sensor")}, 1);
  for (const DeviceResult& device : result.devices) {
    const auto& energy = device.usage.energy;
    table.add({shortened(device.device.id, 24),
               energy && device.in_total ? share_of_total(energy->scaled(result.scaling.factor()), result) : "",
               energy ? format.with_interval(*energy) : "n/a",
               detail(style, energy ? plain_beside(*energy, format) : ""),
               detail(style, device.above_idle ? format.with_interval(device.above_idle->marginal, true) : ""),
               watts_or_dash(device.usage.mean_w), energy ? watts_or_dash(device.usage.peak_w) : "",
               device.in_total ? detail(style, sensor_of(result, device))
                               : "not in the total: it " + printable(describe(device.device.left_out))});
  }
  return "\n" + table.render(style);
}

std::string activity(const Result& result) {
  static constexpr std::array<std::string_view, 4> kWords{"bare idle", "idle with a context", "idle", "work"};
  std::map<Activity, TimeAndEnergy> sums;
  TimeAndEnergy all;
  for (const DeviceResult& device : result.devices) {
    for (const auto& [state, part] : device.activity) {
      if (!device.in_total) continue;
      for (TimeAndEnergy* sum : {&sums[state], &all}) {
        sum->duration_s += part.duration_s;
        sum->energy += part.energy;
      }
    }
  }
  if (sums.size() < 2 || all.energy.joules <= 0) return "";
  std::vector<std::string> parts;
  parts.reserve(sums.size());
  for (const auto& [state, sum] : sums) {
    parts.push_back(fmt::format("{} {:.0f}% / {:.0f}%", kWords.at(static_cast<std::size_t>(state)),
                                100 * sum.duration_s / all.duration_s, 100 * sum.energy.best_j() / all.energy.joules));
  }
  return fmt::format("  {:<11} {} of time / energy\n", "GPU use", join(parts, ", "));
}

std::string work_of(const RegionResult& region) {
  std::vector<std::string> parts;
  for (const auto& [unit, amount] : region.work) {
    if (amount <= 0) continue;
    const Energy each = region.energy.scaled(1 / amount);
    parts.push_back(unit == "flop" && region.gflops_per_w()
                        ? significant(region.gflops_per_w().value_or(0), 3) + " GFLOP/s per W"
                        : EnergyFormat(each.high_j()).with_interval(each) + " each (" + shortened(unit, 20) + ")");
  }
  return join(parts, ", ");
}

/// The names of kernels differ only after their namespaces.
std::string short_name(const RegionResult& region) {
  constexpr std::size_t kLongest = 40;
  std::string name = region.name;
  const bool is_traced = region.kind != RegionKind::kMark;
  for (const std::string_view noise : {"at::native::", "(anonymous namespace)::", "::engine::evaluate_function"}) {
    for (std::size_t at = name.find(noise); is_traced && name.size() > kLongest && at != std::string::npos;
         at = name.find(noise))
      name.erase(at, noise.size());
  }
  return shortened(name, kLongest);
}

std::string region_table(const Result& result, std::vector<const RegionResult*> order, const std::string& heading,
                         std::size_t most_rows, bool is_last, const Style& style) {
  std::ranges::stable_sort(order, std::greater{}, [](auto* region) { return region->energy.joules; });
  const bool nested = std::ranges::any_of(order, [](auto* r) {
    return r->self.joules != r->energy.joules && (r->self.joules != 0 || r->timing != Timing::kDevice);
  });
  const EnergyFormat format(order.front()->energy.high_j());
  Table table(
      {heading, "share", "energy", "plain sum", "self", "time", "count", "per call", "mean", "imbalance", "", "work"},
      2);
  const bool has_shares = result.regions_split_total();
  const auto row_of = [&](std::string name, const Energy& energy) {
    return std::vector{std::move(name), has_shares ? share_of_total(energy, result) : "", format.with_interval(energy),
                       detail(style, plain_beside(energy, format))};
  };
  for (const RegionResult* region : std::span(order).first(std::min(order.size(), most_rows))) {
    const std::string time = format_duration(region->duration_s);
    const std::string count = std::to_string(region->count);
    if (!region->measured()) {
      table.add({short_name(*region), "", "n/a", "", "", time, count});
      continue;
    }
    const Energy& energy = region->energy;
    const Energy per_call = energy.scaled(1 / static_cast<double>(region->count));
    std::vector<std::string> row = row_of(short_name(*region), energy);
    row.insert(row.end(), {nested ? format.with_interval(region->self) : "", time, count,
                           region->count > 1 ? EnergyFormat(per_call.high_j()).with_interval(per_call) : "",
                           region->duration_s > 0
                               ? (energy.resolved() ? "" : "~") + format_watts(energy.best_j() / region->duration_s)
                               : "",
                           region->energy_imbalance ? fmt::format("{:.1f}%", 100 * *region->energy_imbalance) : "",
                           style.verbose || energy.resolved() ? note_on(energy) : "unresolved", work_of(*region)});
    table.add(std::move(row));
  }
  if (is_last && result.kernel_group) {
    const RegionResult& group = result.kernel_group->together;
    std::vector<std::string> row =
        row_of(fmt::format("({} unresolved kernels together)", result.kernel_group->names.size()), group.energy);
    row.insert(row.end(),
               {"", format_duration(group.duration_s), std::to_string(group.count), "", "", "", note_on(group.energy)});
    table.add(std::move(row));
  }
  if (is_last && result.outside_regions && result.outside_regions->high_j() > 0)
    table.add(row_of("(outside)", *result.outside_regions));
  const std::string more = order.size() > most_rows
                               ? fmt::format("  and {} smaller {}s; {}--json has them all\n", order.size() - most_rows,
                                             heading, style.verbose ? "" : "-v shows more, and ")
                               : "";
  return "\n" + table.render(style) + more;
}

/// A trace's operators hold its kernels, so each get a table of their own.
std::string regions(const Result& result, const Style& style) {
  const bool is_trace = std::ranges::any_of(
      result.regions, [](auto& one) { return one.kind == RegionKind::kOperator || one.kind == RegionKind::kCopy; });
  std::map<RegionKind, std::vector<const RegionResult*>> by_kind;
  for (const RegionResult& region : result.regions)
    by_kind[is_trace ? std::min(region.kind, RegionKind::kKernel) : RegionKind::kMark].push_back(&region);
  const std::size_t most_rows = style.verbose ? 50 : 10;
  std::string out;
  for (const auto& [kind, own] : by_kind)
    out += region_table(result, own, kind == RegionKind::kMark ? "region" : std::string(name_of(kind)),
                        by_kind.size() > 1 ? most_rows / 2 : most_rows, kind == by_kind.rbegin()->first, style);
  if (!result.regions_split_total())
    out += "  These overlap, or reach past the time or the devices of the total, so they have no shares of it.\n";
  return out;
}

std::string occurrences(const Result& result, const Style& style) {
  if (result.occurrences.empty()) return "";
  const EnergyFormat format(
      std::ranges::max(result.occurrences, {}, [](auto& o) { return o.energy.joules; }).energy.high_j());
  Table table({"occurrence", "start", "time", "energy", "plain sum", "mean", ""}, 1);
  std::map<std::pair<int, std::string>, std::size_t> seen;
  for (const Occurrence& item : result.occurrences) {
    table.add(
        {fmt::format("{} #{}{}", shortened(result.regions[item.region].name, 40), ++seen[{item.region, item.node}],
                     item.node.empty() ? "" : " on " + shortened(item.node, 40)),
         result.axis.format(item.time.start), format_duration(item.time.length()),
         item.measured() ? format.with_interval(item.energy) : "n/a",
         item.measured() ? plain_beside(item.energy, format) : "",
         item.measured() && item.time.length() > 0 ? format_watts(item.energy.best_j() / item.time.length()) : "",
         item.energy.resolved() ? "" : "unresolved"});
  }
  return "\n" + table.render(style);
}

std::string ways_to_save(const Result& result, const Style& style) {
  constexpr std::size_t kMostInBrief = 2;
  constexpr std::size_t kIndent = 14;
  std::vector<Finding> findings = findings_of(result);
  if (!style.verbose && findings.size() > kMostInBrief) findings.resize(kMostInBrief);
  std::string out;
  for (const Finding& finding : findings)
    out += fmt::format("{:<{}}{}\n", out.empty() ? "  To save" : "", kIndent,
                       wrapped(finding.ground + " " + finding.advice, kIndent));
  return out.empty() ? out : "\n" + out;
}

}  // namespace

std::string describe_coverage(const Result& result) {
  std::vector<std::string> counted;
  bool unknown_kind = false;
  const auto has = [&](DeviceKind kind) {
    return std::ranges::any_of(result.devices, [&](auto& d) { return d.in_total && d.device.kind == kind; });
  };
  for (const DeviceResult& device : result.devices) {
    if (device.in_total) counted.push_back(printable(device.device.id));
    unknown_kind = unknown_kind || (device.in_total && device.device.kind == DeviceKind::kOther);
  }
  const std::string ids = counted.size() > 10 ? fmt::format("{} devices", counted.size()) : join(counted, ", ");
  if (const Scaling& scaling = result.scaling; scaling.is_scaled()) {
    return fmt::format("{}, SCALED from {}{}{}; the interval leaves out the error of that", name_of(result.boundary),
                       ids, scaling.node_factor ? fmt::format(" x {:g} for the node", *scaling.node_factor) : "",
                       scaling.pue ? fmt::format(" x PUE {:g}", *scaling.pue) : "");
  }
  if (unknown_kind && !result.command) return ids + "; the log does not say what that is";
  std::vector<std::string> missing;
  const bool is_mixed = unknown_kind || has(DeviceKind::kModule) || std::ranges::any_of(result.devices, [](auto& d) {
                          return d.in_total && d.device.topology.includes_cpu;
                        });
  if (result.boundary != Boundary::kNode && !is_mixed) {
    if (!has(DeviceKind::kGpu)) missing.emplace_back("GPUs");
    if (!has(DeviceKind::kCpu)) missing.emplace_back("CPU");
    if (!has(DeviceKind::kMemory)) missing.emplace_back("DRAM");
  }
  return fmt::format("{} (boundary: {}); not {}{}", ids, name_of(result.boundary), join(missing, ", "),
                     missing.empty()
                         ? (result.boundary == Boundary::kNode ? "cooling outside the node" : "the rest of the node")
                         : " or the rest of the node");
}

std::string describe_cost(const Scaling& scaling, const Energy& energy) {
  const double kwh = energy.best_j() / kJoulesPerKwh;
  std::vector<std::string> parts;
  if (const auto price = scaling.price_per_kwh)
    parts.push_back(fmt::format("{} at {:g} per kWh", significant(kwh * *price, 3), *price));
  if (const auto grams = scaling.grams_per_kwh)
    parts.push_back(fmt::format("{} g CO2e at {:g} g/kWh", significant(kwh * *grams, 3), *grams));
  return join(parts, "; ");
}

std::string describe_model(const SensorModel& model) {
  std::vector<std::string> parts;
  if (model.period_s > 0) parts.push_back(format_duration(model.period_s) + " updates");
  if (model.window_s > 0) parts.push_back(format_duration(model.window_s) + " mean");
  if (model.lag_s > 0) parts.push_back(format_duration(model.lag_s) + " lag");
  if (model.fall_s > 0) parts.push_back(format_duration(model.fall_s) + " when falling");
  return parts.empty() ? "no averaging assumed" : join(parts, ", ");
}

std::string render_result(const Result& result, const Style& style) {
  const std::string nodes = result.cluster ? render_nodes(*result.cluster, style) : "";
  const bool has_many_nodes = result.cluster && result.cluster->nodes.size() > 1;
  return title(result, style) + headline(result, style) + inputs(result) + detail(style, activity(result)) +
         (has_many_nodes ? "" : devices(result, style)) + nodes + regions(result, style) + occurrences(result, style) +
         (result.bill ? render_bill(result, *result.bill, style) : "") + processes(result, style) +
         ways_to_save(result, style) + render_warnings(result.warnings, style);
}

}  // namespace truewatt
