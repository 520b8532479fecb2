#include "importers/layout/csv_dialects.hpp"
#include <algorithm>
#include <set>
#include <span>
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;
using Columns = std::vector<Column>;

bool has_header(const Columns& columns, std::string_view part) {
  return std::ranges::any_of(columns, [&](const Column& column) { return contains(lower(column.header), part); });
}

void make_reading(Column& column, std::string device, DeviceKind kind, Quantity quantity = Quantity::kPower) {
  column.role = Role::kReading;
  column.quantity = quantity;
  column.device = std::move(device);
  column.kind = kind;
  column.only_if_named = false;
  column.unused = ColumnUse::kRepeats;
  if (column.unit.empty()) column.unit = is_power(quantity) ? "W" : "J";
}

/// These tools log dozens of rails that overlap. Only those that a dialect knows are used unasked.
void set_all_aside(Columns& columns) {
  for (Column& column : columns) {
    if (column.carries_energy()) column.set_aside(ColumnUse::kRepeats);
  }
}

/// Takes the columns of the first of these names that is there, as one device each.
void use_first_of(Columns& columns, std::initializer_list<std::string_view> names, const std::string& stem,
                  DeviceKind kind) {
  for (const std::string_view name : names) {
    int count = 0;
    for (Column& column : columns) {
      if (column.carries_energy() && lower(column.name) == name)
        make_reading(column, stem + std::to_string(count++), kind);
    }
    if (count > 0) return;
  }
}

void as_hwinfo(Columns& columns) {
  set_all_aside(columns);
  use_first_of(columns, {"total system power"}, "system", DeviceKind::kNode);
  use_first_of(columns, {"cpu package power", "cpu package power (smu)", "cpu ppt", "cpu-gesamt-leistungsaufnahme"},
               "cpu", DeviceKind::kCpu);
  use_first_of(columns, {"total dram power", "dram power"}, "dram", DeviceKind::kMemory);
  use_first_of(columns, {"gpu power", "gpu-leistung", "total board power (tbp)", "total graphics power (tgp)"}, "gpu",
               DeviceKind::kGpu);
  // The ASIC of an APU is its package.
  const bool has_gpu = std::ranges::count(columns, DeviceKind::kGpu, &Column::kind) > 0;
  if (!has_gpu && !has_header(columns, "apu stapm")) use_first_of(columns, {"gpu asic power"}, "gpu", DeviceKind::kGpu);
}

void as_gpu_z(Columns& columns) {
  set_all_aside(columns);
  use_first_of(columns,
               {"board power draw", "power consumption (w)", "power consumption", "gpu power", "gpu chip power draw",
                "gpu only power draw"},
               "gpu", DeviceKind::kGpu);
}

/// Its counters hold all that its power columns do. IA and GT lie within the package.
void as_power_gadget(Columns& columns) {
  for (Column& column : columns) {
    const std::string name = lower(column.name);
    if (name == "system time" && has_header(columns, "elapsed time")) column.role = Role::kDate;
    if (!column.carries_energy()) continue;
    const std::string number = name.substr(std::min(name.rfind('_'), name.size() - 1) + 1);
    const bool is_dram = contains(name, "dram");
    const bool is_whole = is_dram || contains(name, "processor") || contains(name, "package");
    make_reading(column,
                 (is_dram                ? "dram"
                  : is_whole             ? "cpu"
                  : contains(name, "gt") ? "gt"
                                         : "cores") +
                     number,
                 is_dram ? DeviceKind::kMemory : DeviceKind::kCpu, column.quantity);
    column.per_interval = is_power(column.quantity);
    column.only_if_named = !is_whole || joules_per(column.unit) != 1.0;
  }
  for (Column& column : columns) {
    if (column.role == Role::kDate) column.role = Role::kTime;
    if (lower(column.name) == "elapsed time" && has_header(columns, "system time")) column.role = Role::kIgnored;
  }
}

void as_amd(Columns& columns) {
  static const std::set<std::string> kPower{
      "socket_power", "average_socket_power",           "current_socket_power",
      "power_usage",  "average graphics package power", "current socket graphics package power"};
  for (Column& column : columns) {
    const std::string name = lower(column.name);
    if (column.role == Role::kReading && !column.from_nvidia_smi) column.role = Role::kIgnored;
    if (kPower.contains(name)) make_reading(column, "", DeviceKind::kGpu);
    if (name == "total_energy_consumption" || name == "accumulated energy")
      make_reading(column, "", DeviceKind::kGpu, Quantity::kEnergy);
    if (name == "card series" || name == "market_name")
      std::tie(column.role, column.fact) = std::pair(Role::kFact, "name");
  }
}

bool is_bare_gpu(const Column& column) {
  return column.header.size() > 3 && column.header.starts_with("gpu") && parse_number(column.header.substr(3));
}

/// RAPL's values are differences of its counters; a GPU's are samples.
void as_pmt(Columns& columns) {
  std::set<std::string> seen;
  for (Column& column : columns) {
    const std::string name = lower(column.name);
    if (column.role == Role::kTime) continue;
    const DeviceKind kind = kind_of_device(name);
    const bool is_field = name.ends_with("_instant") || name.ends_with("_average");
    std::string device = is_field ? name.substr(0, name.rfind('_')) : name;
    if (!is_field && !seen.insert(device).second) device += std::to_string(seen.size()), seen.insert(device);
    make_reading(column, device, contains(name, "module") ? DeviceKind::kModule : kind,
                 !is_field                    ? Quantity::kPower
                 : name.ends_with("_instant") ? Quantity::kInstantPower
                                              : Quantity::kAveragePower);
    column.per_interval =
        name.starts_with("package") || name.starts_with("dram") || name == "psys" || contains(name, "core");
    column.only_if_named = contains(name, "core") || contains(name, "module") || contains(name, "memory");
  }
}

void give_roles(Columns& columns, std::initializer_list<std::pair<std::string_view, Role>> roles) {
  for (Column& column : columns) {
    if (column.role != Role::kReading) column.role = Role::kIgnored;
    for (const auto& [name, role] : roles) column.role = lower(column.name) == name ? role : column.role;
  }
}

void as_zeus_windows(Columns& columns) {
  give_roles(columns, {{"start_time", Role::kTime}, {"window_name", Role::kRunName}, {"elapsed_time", Role::kLength}});
  for (Column& column : columns) {
    if (column.carries_energy()) make_reading(column, column.device, kind_of_device(column.device), Quantity::kEnergy);
  }
}

/// Its power columns are of the last moment or a mean, and its figure for RAM goes by the memory's size.
void as_codecarbon(Columns& columns) {
  const bool has_parts = has_header(columns, "cpu_energy");
  const bool has_tasks = has_header(columns, "task_name");  // whose rows are no sums so far
  give_roles(columns, {{"duration", Role::kLength},
                       {has_tasks ? "task_name" : "project_name", Role::kRunName},
                       {"run_id", has_tasks ? Role::kIgnored : Role::kRunId},
                       {"pue", Role::kPue}});
  for (Column& column : columns) {
    if (!column.carries_energy()) continue;
    const bool is_total = column.device.empty();
    if (is_power(column.quantity)) {
      column.role = Role::kIgnored;
      continue;
    }
    column.unit = "kWh";
    make_reading(column, is_total ? "all" : column.device,
                 is_total ? DeviceKind::kModule : kind_of_device(column.device), Quantity::kEnergy);
    column.zero_if_missing = true;
    if (is_total && has_parts) column.set_aside(ColumnUse::kRepeats);
    if (column.kind == DeviceKind::kMemory) column.set_aside(ColumnUse::kEstimate);
  }
}

/// RAPL's domains are in microjoules, and NVIDIA's cards in millijoules.
void as_pyjoules(Columns& columns) {
  give_roles(columns, {{"timestamp", Role::kTime}, {"tag", Role::kRunName}, {"duration", Role::kLength}});
  for (Column& column : columns) {
    const DeviceKind kind = kind_of_device(column.name);
    if (column.role != Role::kIgnored || kind == DeviceKind::kOther) continue;
    column.unit = kind == DeviceKind::kGpu ? "mJ" : "uJ";
    make_reading(column, kind == DeviceKind::kGpu ? "gpu" + column.words.back() : id_from(column.words), kind,
                 Quantity::kEnergy);
    column.zero_if_missing = true;
  }
}

void as_sacct(Columns& columns) {
  give_roles(columns, {{"jobid", Role::kRunName},
                       {has_header(columns, "elapsedraw") ? "elapsedraw" : "elapsed", Role::kLength}});
  set_all_aside(columns);
  for (Column& column : columns) {
    if (lower(column.name) == "consumedenergyraw") make_reading(column, "jobs", DeviceKind::kOther, Quantity::kEnergy);
  }
}

/// The CPU's power is the rise of RAPL since the row before.
void as_powerjoular(Columns& columns) {
  for (Column& column : columns) {
    if (!column.carries_energy()) continue;
    const DeviceKind kind = kind_of_device(column.device);
    make_reading(column, column.device, kind == DeviceKind::kNode ? DeviceKind::kModule : kind);
    column.per_interval = kind == DeviceKind::kCpu;
    column.zero_if_missing = true;
    if (kind == DeviceKind::kNode) column.set_aside(ColumnUse::kRepeats);
  }
}

/// nvidia-smi has many more fields with "power" in their names, and none of them is a reading. A shell loop may have
/// added some that are.
void as_nvidia_smi(Columns& columns) {
  const bool has_enforced = has_header(columns, "enforced.power.limit");
  for (Column& column : columns) {
    const DeviceKind kind = kind_of_device(column.device);
    const bool is_its_own =
        !column.from_nvidia_smi && contains(column.name, ".") && kind != DeviceKind::kCpu && kind != DeviceKind::kNode;
    if (is_its_own && column.unused == ColumnUse::kUnclear) column.unused = ColumnUse::kNoPower;
    if (column.role == Role::kReading && (is_its_own || (has_enforced && lower(column.name) == "power.limit"))) {
      column.unused = !column.carries_energy() ? ColumnUse::kLimit
                      : column.unit.empty()    ? ColumnUse::kNoPower
                                               : ColumnUse::kRepeats;
      column.role = Role::kIgnored;
    }
  }
}

}  // namespace

Dialect apply_dialect(std::vector<Column>& columns, char separator) {
  const auto has = [&](std::string_view part) { return has_header(columns, part); };
  if (columns.size() < 2 && !(columns.size() == 1 && columns.front().from_nvidia_smi)) return Dialect::kPlain;
  if (std::ranges::any_of(columns, [](auto& c) { return c.carries_energy() && c.from_nvidia_smi; }))
    return as_nvidia_smi(columns), Dialect::kNvidiaSmi;
  if (has("processor power_0") || has("cumulative processor energy"))
    return as_power_gadget(columns), Dialect::kPowerGadget;
  const bool is_dated = columns[0].role == Role::kDate;
  if (is_dated && columns[1].role == Role::kTime &&
      (has("virtual memory") || has("virtueller speicher") || has("cpu package power") || has("cpu ppt") ||
       has("gpu rail powers") || has("[yes/no]")))
    return as_hwinfo(columns), Dialect::kHwinfo;
  if (is_dated &&
      (has("board power draw") || has("gpu chip power") || has("gpu clock [mhz]") || has("gpu core clock [mhz]")))
    return as_gpu_z(columns), Dialect::kGpuZ;
  if (has("graphics package power")) return as_amd(columns), Dialect::kRocmSmi;
  const auto is_named = [&](std::string_view name) {
    return std::ranges::any_of(columns, [&](const Column& column) { return lower(column.header) == name; });
  };
  if (is_named("gpu") && (has("socket_power") || (is_named("power_usage") && has("gfx"))))
    return as_amd(columns), Dialect::kAmdSmi;
  if (is_named("jobid") && has("consumedenergy")) return as_sacct(columns), Dialect::kSacct;
  if (is_named("window_name") && is_named("elapsed_time")) return as_zeus_windows(columns), Dialect::kZeusWindows;
  if (is_named("energy_consumed") && is_named("duration") && is_named("emissions"))
    return as_codecarbon(columns), Dialect::kCodeCarbon;
  if (is_named("timestamp") && is_named("tag") && is_named("duration") &&
      std::ranges::none_of(columns, &Column::carries_energy) &&
      (has("package_") || has("nvidia_gpu_") || has("dram_") || has("core_")))
    return as_pyjoules(columns), Dialect::kPyJoules;
  if (is_named("cpu utilization") && is_named("cpu power") &&
      (columns.size() == 3 || (is_named("total power") && is_named("gpu power"))))
    return as_powerjoular(columns), Dialect::kPowerJoular;
  if (is_named("time") && std::all_of(columns.begin() + 1, columns.end(), is_bare_gpu)) {
    for (Column& column : std::span(columns).subspan(1)) make_reading(column, column.header, DeviceKind::kGpu);
    return Dialect::kZeusPower;
  }
  if (separator == ' ' && columns[0].header == "timestamp" && std::ranges::none_of(columns, &Column::carries_energy))
    return as_pmt(columns), Dialect::kPmt;
  return Dialect::kPlain;
}

}  // namespace truewatt
