#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/layout/first_rows.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool has_readings(const CsvLayout& layout) { return std::ranges::any_of(layout.columns, &Column::carries_energy); }

bool names_part(const Column& column) {
  const PartName name = read_part_name(column.name);
  return name.part != Part::kUnknown && name.is_plain;
}

/// A column "value", beside one that names what each row measures or gives its unit.
void find_metrics(FirstRows& first) {
  CsvLayout& layout = first.layout;
  std::optional<std::size_t> values;
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    if (column.role != Role::kIgnored || column.words.empty()) continue;
    if (column.has_word(" unit units ")) layout.units = i;
    if (column.words.size() == 1 && column.has_word(" value val state reading ")) values = i;
  }
  for (std::size_t i = 0; i < layout.columns.size() && values && !layout.metric; ++i) {
    const auto names_energy = [&](std::size_t row) { return describe_column(first.rows[row][i]).carries_energy(); };
    if (i != values && i != layout.units && i != layout.time && !first.is_numeric(i) &&
        first.share_where(0, names_energy) > 0)
      layout.metric = i;
  }
  const auto has_energy_unit = [&](std::size_t row) {
    const std::string& unit = first.rows[row][layout.units.value_or(0)];
    return watts_per(unit) || joules_per(unit);
  };
  if (!values || !layout.units || first.share_where(0, has_energy_unit) == 0) layout.units.reset();
  if (!values || (!layout.metric && !layout.units)) return;
  layout.values = values;
  layout.columns[*values].role = Role::kReading;
  layout.columns[*values].unit = "W";  // for now; each row's own is applied later
}

/// With --unit, numbers under the name of a device, or the only numbers that there are.
void take_bare_numbers(FirstRows& first) {
  CsvLayout& layout = first.layout;
  std::vector<std::size_t> numeric;
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    const bool may_be_reading = column.role == Role::kIgnored || column.role == Role::kIdentity;
    const bool has_other_unit = column.header.ends_with(']') || column.header.ends_with(')');
    if (may_be_reading && column.unused != ColumnUse::kLimit && !has_other_unit && i != layout.time &&
        i != layout.date && first.is_numeric(i))
      numeric.push_back(i);
  }
  const bool has_others = has_readings(layout);
  for (const std::size_t i : numeric) {
    Column& column = layout.columns[i];
    const std::vector<double> values = first.numbers(i);
    const bool counts_devices = std::ranges::all_of(values, [](double x) { return x == std::round(x) && x < 16; });
    if (!(names_part(column) && !counts_devices) && (numeric.size() > 1 || has_others)) continue;
    if (has_others) {
      if (column.role == Role::kIgnored) column.unused = ColumnUse::kUnclear;
    } else {
      describe_by_unit(column, first.options.unit, true);
    }
  }
}

/// Two columns of one name are two devices, as the second is no other view of the first.
void number_namesakes(CsvLayout& layout) {
  std::map<std::string, int> seen;
  for (Column& column : layout.columns) {
    if (!column.carries_energy() || column.only_if_named) continue;
    if (const int earlier = seen[column.header]++; earlier > 0) {
      const std::string unit = column.unit;
      column = describe_column(fmt::format("{}.{}", column.header, earlier));
      describe_by_unit(column, unit);
    }
  }
  for (const Column& second : layout.columns) {
    if (!second.carries_energy() || !second.name.ends_with(".1")) continue;
    const auto found =
        std::ranges::find(layout.columns, second.header.substr(0, second.header.size() - 2), &Column::header);
    if (found == layout.columns.end() || !found->carries_energy()) continue;
    found->device = second.device.substr(0, second.device.size() - 1) + "0";
    layout.assumptions.push_back(
        fmt::format("it has several columns {}, which are taken for as many devices; --devices chooses among them",
                    quote(found->header)));
  }
}

/// A word such as "max" or "cap" may be part of a device's name, or only its peak is logged. Either way, a column
/// that moves like a reading and is the only one of its device is missing from the total.
void doubt_vetoes(FirstRows& first) {
  std::vector<Column>& columns = first.layout.columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    const auto reads_its_device = [&](const Column& other) {
      return other.carries_energy() && (other.device == column.device || other.device.empty());
    };
    const bool is_vetoed = column.unused == ColumnUse::kLimit && !column.carries_energy() && !column.device.empty();
    if (!is_vetoed || std::ranges::any_of(columns, reads_its_device) ||
        first.share_where(1, [&](std::size_t row) { return first.rows[row][i] != first.rows[row - 1][i]; }) < 0.3)
      continue;
    if (column.is_statistic || !describe_by_unit(column, std::string(column.unit), true))
      std::tie(column.role, column.unused) = std::pair(Role::kIgnored, ColumnUse::kUnclear);
  }
}

[[noreturn]] void refuse(const FirstRows& first) {
  constexpr std::size_t kMostListed = 12;
  std::vector<std::string> names;
  std::vector<std::string> numeric;
  for (std::size_t i = 0; i < first.layout.columns.size(); ++i) {
    const Column& column = first.layout.columns[i];
    if (names.size() <= kMostListed) names.push_back(names.size() < kMostListed ? quote(column.header) : "...");
    if (column.role == Role::kIgnored && i != first.layout.time && first.is_numeric(i))
      numeric.insert(column.unused == ColumnUse::kUnclear || names_part(column) ? numeric.begin() : numeric.end(),
                     column.name);
  }
  const auto has_column = [&](std::string_view name) {
    return std::ranges::any_of(first.layout.columns, [&](const Column& column) { return lower(column.name) == name; });
  };
  const auto is_device = [](const std::string& name) { return names_part(describe_column(name)); };
  const auto devices = static_cast<std::size_t>(std::ranges::count_if(numeric, is_device));
  throw OptionError(
      OptionError::Option::kColumns,
      fmt::format("{}: this is no format that truewatt knows, and there is no power or energy column among {}",
                  first.place_of_header, join(names, ", ")),
      has_column("start") && has_column("end") ? "if it lists regions, give it with --regions"
      : numeric.empty()
          ? "write headers with units, such as 'time [s],gpu0 power [W]', or name the columns with --columns"
      : devices > 1 ? "give the unit of the columns that are named after devices; if they hold watts, that is --unit W"
                    : fmt::format("name each column of power or energy, and give their unit; if {0} holds watts, that "
                                  "is --column {0} --unit W",
                                  shell_word(numeric.front())));
}

}  // namespace

void settle_readings(FirstRows& first) {
  CsvLayout& layout = first.layout;
  const LogOptions& options = first.options;
  const bool is_plain = layout.dialect == Dialect::kPlain;
  if (is_plain && !has_readings(layout)) find_metrics(first);
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    Column& column = layout.columns[i];
    const bool is_named = options.names(column.name) || options.names(column.header);
    const bool is_text = !first.is_numeric(i) &&
                         first.share_where(0, [&](std::size_t row) { return !says_absent(first.rows[row][i]); }) > 0.5;
    // A setting such as "15W".
    const bool is_setting = column.carries_energy() && !first.varies(i) &&
                            !describe_column(column.header).carries_energy() && !names_part(column) &&
                            std::ranges::count_if(layout.columns, &Column::carries_energy) > 1;
    if (is_named && !column.carries_energy() && i != layout.time) {
      const std::string unit = watts_per(column.unit) || joules_per(column.unit) ? column.unit : options.unit;
      if (!describe_by_unit(column, unit, true))
        throw Error(fmt::format("{}: it is not known what column {} holds", first.place, quote(column.name)),
                    "give its unit, such as --unit W or --unit J");
    } else if (column.carries_energy() && !column.kind && !column.from_nvidia_smi && layout.values != i &&
               (is_setting || (is_text && column.unit.empty()))) {
      std::tie(column.role, column.unused) = std::pair(Role::kIgnored, ColumnUse::kNoPower);
    } else if (column.unused == ColumnUse::kUnclear &&
               (!first.is_numeric(i) || (!is_plain && !layout.from_nvidia_smi()))) {
      column.unused = ColumnUse::kNoPower;
    }
  }
  if (is_plain && !options.unit.empty() && options.named.empty()) take_bare_numbers(first);
  if (!has_readings(layout)) refuse(first);
  if (is_plain) number_namesakes(layout);
  if (is_plain) doubt_vetoes(first);
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    if (layout.columns[i].role == Role::kReading) layout.readings.push_back(i);
  }
}

}  // namespace truewatt
