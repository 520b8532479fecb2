#include "importers/csv/csv_dialects.hpp"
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
  if (column.unit.empty()) column.unit = is_power(quantity) ? "W" : "J";
}

/// These tools log dozens of rails that overlap. Only those that a dialect knows are used unasked.
void set_all_aside(Columns& columns) {
  for (Column& column : columns) column.only_if_named = column.carries_energy();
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
    if (column.carries_energy()) column.role = Role::kIgnored;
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

}  // namespace

Dialect apply_dialect(std::vector<Column>& columns, char separator) {
  const auto has = [&](std::string_view part) { return has_header(columns, part); };
  if (columns.size() < 2 && !(columns.size() == 1 && columns.front().from_nvidia_smi)) return Dialect::kPlain;
  if (std::ranges::any_of(columns, [](auto& c) { return c.carries_energy() && c.from_nvidia_smi; })) {
    // nvidia-smi has many more fields with "power" in their names, and none of them is a reading.
    for (Column& column : columns) {
      if (column.carries_energy() && !column.from_nvidia_smi && (column.unit.empty() || contains(column.name, ".")))
        column.role = Role::kIgnored;
    }
    return Dialect::kNvidiaSmi;
  }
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
  const auto is_named = [&](std::string_view name) { return std::ranges::count(columns, name, &Column::header) > 0; };
  if (is_named("gpu") && (has("socket_power") || (is_named("power_usage") && has("gfx"))))
    return as_amd(columns), Dialect::kAmdSmi;
  if (is_named("window_name") && is_named("elapsed_time")) return Dialect::kZeusWindows;
  if (is_named("time") && std::all_of(columns.begin() + 1, columns.end(), is_bare_gpu)) {
    for (Column& column : std::span(columns).subspan(1)) make_reading(column, column.header, DeviceKind::kGpu);
    return Dialect::kZeusPower;
  }
  if (separator == ' ' && columns[0].header == "timestamp" && std::ranges::none_of(columns, &Column::carries_energy))
    return as_pmt(columns), Dialect::kPmt;
  return Dialect::kPlain;
}

}  // namespace truewatt
