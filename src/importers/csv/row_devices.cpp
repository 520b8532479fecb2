#include "importers/csv/row_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/sensor/presets.hpp"
#include "importers/layout/cells.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

std::string_view cell_of(std::span<const std::string_view> cells, std::size_t column) {
  return column < cells.size() ? cells[column] : "";
}

/// "1" for "1.0" and "1,0".
std::optional<std::string> as_index(std::string_view cell) {
  const auto number = leading_number(cell, contains(cell, ",") ? ',' : '.');
  if (!number || !number->rest.empty() || number->number != std::round(number->number) ||
      std::abs(number->number) > 1e15)
    return std::nullopt;
  return number->number < 0 ? "-all" : fmt::format("{:.0f}", number->number);
}

/// As nvidia-smi and its like name a card.
std::string id_by_facts(const Facts& facts, bool is_gpu) {
  for (const std::string key : {"index", "gpu", "device"}) {
    std::string value = fact(facts, key);
    if (value.starts_with("card") && parse_number(value.substr(4))) return "gpu" + value.substr(4);
    if (const auto index = as_index(value)) return (key == "device" && !is_gpu ? "device" : "gpu") + *index;
    if (!value.empty()) return value;
  }
  return "";
}

}  // namespace

RowDevices::RowDevices(LogBuilder& builder, const CsvLayout& layout) : builder_(builder), layout_(layout) {
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    const bool is_time =
        i == layout.time || i == layout.date || column.role == Role::kLength || column.role == Role::kEnd;
    const bool is_key = layout.is_key(i) || column.role == Role::kRunName || column.role == Role::kRunId;
    const bool is_status = column.role == Role::kFact || column.role == Role::kPue;
    if (column.role != Role::kReading)
      builder.note_column(column.name, is_time     ? ColumnUse::kTime
                                       : is_key    ? ColumnUse::kKey
                                       : is_status ? ColumnUse::kStatus
                                                   : column.unused);
  }
}

const RowTargets& RowDevices::targets_of(std::span<const std::string_view> cells, std::size_t turn) {
  key_ = std::to_string(turn);
  for (const RowKey& key : layout_.keys) (key_ += '\n') += cell_of(cells, key.column);
  const auto number = static_cast<std::size_t>(keys_.intern(key_));
  if (number < targets_.size()) return targets_[number];
  if (number == LogBuilder::kMostDevices)
    throw Error(builder_.lines.place() + ": more than the limit of 4,096 devices",
                "check that the index, uuid or device column names devices, or name those that do with --by");
  const RowName name = name_of_row(cells, turn);
  RowTargets& targets = targets_.emplace_back();
  for (const RowKey& key : layout_.keys) {
    // Rows "min", "avg" and "max".
    const Column label = describe_column(fmt::format("{} [W]", cell_of(cells, key.column)));
    if (!label.is_statistic || !label.device.empty() || layout_.values) continue;
    builder_.note_column(label.name, ColumnUse::kLimit);
    targets.columns.resize(layout_.readings.size());
    return targets;
  }
  for (const std::size_t index : layout_.readings)
    targets.columns.push_back(
        open_column(index == layout_.values ? column_of_row(cells, targets) : layout_.columns[index], name));
  return targets;
}

RowDevices::RowName RowDevices::name_of_row(std::span<const std::string_view> cells, std::size_t turn) {
  RowName row;
  const bool is_gpu = layout_.from_nvidia_smi() || std::ranges::count(layout_.columns, "gpu", &Column::device) > 0;
  for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
    const Column& column = layout_.columns[i];
    const std::string_view cell = cell_of(cells, i);
    const bool tells = column.role == Role::kFact || (column.role == Role::kIdentity && layout_.is_key(i));
    const auto watts = column.fact == "max_limit_w" ? read_number(cell, column, layout_.decimal_mark) : std::nullopt;
    if (tells && !says_absent(cell) && i != layout_.metric)
      row.facts[column.fact] = watts ? fmt::format("{}", *watts) : std::string(cell);
  }
  if (layout_.turns > 1) row.facts[layout_.from_nvidia_smi() ? "index" : "device"] = std::to_string(turn);
  row.host = fact(row.facts, "host");
  std::vector<std::string> parts{id_by_facts(row.facts, is_gpu)};
  row.is_one_of_many = row.facts.contains("device");
  for (const RowKey& key : layout_.keys) {
    const Column& column = layout_.columns[key.column];
    const std::string_view cell = cell_of(cells, key.column);
    if (!key.is_in_id || column.role == Role::kIdentity || says_absent(cell)) continue;
    row.is_one_of_many = row.is_one_of_many ||
                         column.has_word(" device entity outlet plug meter machine server psu appliance gpu card ");
    if (key.column == layout_.metric || (column.role == Role::kFact && layout_.from_nvidia_smi())) continue;
    const std::string noun =
        column.words.empty() || column.has_word(" device ") ? (is_gpu ? "gpu" : "device") : column.words.front();
    const auto index = as_index(cell);
    parts.push_back(index ? noun + *index : id_from(describe_column(cell).words));
  }
  std::erase(parts, "");
  const bool names_card = row.facts.contains("uuid") || row.facts.contains("pci_bus_id") ||
                          row.facts.contains("pci.bus") || row.facts.contains("serial") || row.facts.contains("name");
  row.id = !parts.empty()                            ? join(parts, "-")
           : layout_.from_nvidia_smi() || names_card ? fmt::format("gpu{}", targets_.size())
                                                     : "";
  // Two hosts' logs put together have the same indices, and other UUIDs.
  if (!layout_.values && !row_ids_.insert(row.host + ":" + row.id).second)
    row.id += fmt::format("#{}", targets_.size());
  return row;
}

/// What the header would say if this row's metric had a column of its own.
Column RowDevices::column_of_row(std::span<const std::string_view> cells, RowTargets& targets) const {
  const LogOptions& options = builder_.options;
  const Column& values = layout_.columns[layout_.values.value_or(0)];
  const std::string name(layout_.metric ? cell_of(cells, *layout_.metric) : values.name);
  const std::string_view unit = layout_.units ? cell_of(cells, *layout_.units) : "";
  Column column = describe_column(unit.empty() ? name : fmt::format("{} [{}]", name, unit));
  if (!column.carries_energy() && options.names(name)) describe_by_unit(column, options.unit, true);
  if (!layout_.metric) column.device.clear();
  column.header = values.name;
  if (!column.carries_energy()) {
    builder_.note_column(layout_.metric ? name : fmt::format("{} [{}]", name, unit), column.unused);
    return {};
  }
  if (column.unit.empty() && column.size_of(options.unit)) column.unit = options.unit;
  if (column.unit.empty() && options.unit.empty() &&
      (options.named.empty() || options.names(name) || options.names(values.name)) && is_power(column.quantity))
    throw Error(fmt::format("{}: {} has no unit", builder_.lines.place(), quote(name)),
                "give the unit that its logger uses, such as --unit W or --unit mW");
  if (column.unit.empty()) {
    builder_.note_column(name, ColumnUse::kNoUnit, column.device);
    return {};
  }
  column.per_interval = column.per_interval || options.per_interval;
  targets.scale = column.size_of(column.unit).value_or(1);
  return column;
}

LogColumn* RowDevices::open_column(const Column& column, RowName row) {
  if (column.role != Role::kReading) return nullptr;
  if (column.is_shared) row = {.host = row.host};
  if (!column.host.empty()) row.host = column.host;
  const bool own_name = !column.device.empty() && !(column.device == "gpu" && !row.id.empty());
  const std::string name = !own_name        ? (row.id.empty() ? "device0" : row.id)
                           : row.id.empty() ? column.device
                                            : row.id + "-" + column.device;
  PartName part = read_part_name(name);
  if (column.from_nvidia_smi || column.device == "gpu") part.part = Part::kGpu;
  if (row.is_one_of_many && !part.is_plain) part.family = layout_.values ? "" : column.device;
  Device device{(row.host.empty() ? "" : row.host + ":") + name, column.kind.value_or(kind_of(part.part)),
                fact(row.facts, "name")};
  row.facts.erase("name");
  from_facts(std::move(row.facts), device);
  device.identity.host = row.host;
  const bool is_large_unit = column.size_of(column.unit) > 1 && is_power(column.quantity);
  device.topology.is_of_many = is_large_unit || column.has_word(" total sum all cluster fleet rack facility site ");
  if (column.carries_energy() && !column.kind && !column.from_nvidia_smi)
    builder_.free_names.try_emplace(device.id, part);

  ColumnSpec spec{.name = column.name,
                  .quantity = column.quantity,
                  .unit = column.unit,
                  .per_interval = column.per_interval,
                  .only_if_named = column.only_if_named,
                  .header = column.header,
                  .unused = column.unused,
                  .zero_if_missing = column.zero_if_missing};
  if (layout_.dialect == Dialect::kPlain && is_power(column.quantity)) {
    const bool reports_changes = layout_.time && layout_.columns[*layout_.time].has_word(" changed ");
    spec.holding = reports_changes ? Holding::kAlways : Holding::kIfRowsShowIt;
  }
  if (layout_.has_row_per_run)
    std::tie(spec.quantity, spec.per_interval, spec.steps) = std::tuple(Quantity::kEnergy, false, Steps::kSummed);
  if (layout_.dialect == Dialect::kPowerGadget || layout_.has_row_per_run) spec.model = exact_counter();
  if (const LogColumn* same = builder_.column(device, spec); same != nullptr && opened_.contains(same)) {
    if (column.is_shared) return nullptr;
    spec.name += fmt::format(" #{}", opened_.size());
  }
  LogColumn* const opened = builder_.column(device, spec);
  opened_.insert(opened);
  return opened;
}

}  // namespace truewatt
