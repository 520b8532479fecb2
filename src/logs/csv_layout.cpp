#include "logs/csv_layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/clock_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace truewatt {
namespace {

using Role = Column::Role;

bool carries_energy(const Column& column) { return column.role == Role::kReading && !is_status(column.quantity); }

std::vector<Column> describe_all(const auto& headers) {
  std::vector<Column> columns;
  columns.reserve(headers.size());
  for (const auto& header : headers) columns.push_back(describe_column(header));
  return columns;
}

std::string list_of(const std::vector<Column>& columns, bool (*wanted)(const Column&)) {
  constexpr std::size_t kMostListed = 12;
  std::vector<std::string> names;
  for (const Column& column : columns) {
    if (wanted(column) && names.size() <= kMostListed)
      names.push_back(names.size() < kMostListed ? quote(column.name) : "...");
  }
  return join(names, ", ");
}

/// Title lines may stand above the header.
std::vector<Column> find_header(CsvReader& reader) {
  constexpr int kMostTitleRows = 50;
  std::vector<Column> likeliest;
  std::string place = reader.lines().place();
  for (int row = 0; row < kMostTitleRows && reader.next(); ++row) {
    const auto number = leading_number(reader.cell(0), reader.decimal_mark());
    if ((number && number->rest.size() <= 3) ||
        TimeAxis::starting_at(reader.cell(0), std::nullopt, reader.decimal_mark())) {
      if (!likeliest.empty()) break;
      throw Error(reader.lines().place() + ": the file starts with data, not with a header",
                  "name its columns, such as --columns timestamp,power.draw");
    }
    std::vector<Column> columns = describe_all(reader.cells());
    const bool has_time =
        std::ranges::any_of(columns, [](auto& c) { return c.role == Role::kTime || c.role == Role::kDate; });
    const bool has_unit = std::ranges::any_of(columns, [](auto& c) { return carries_energy(c) && c.unit; });
    if (has_unit || (has_time && std::ranges::any_of(columns, carries_energy))) return columns;
    if (columns.size() >= likeliest.size())
      std::tie(likeliest, place) = std::pair(std::move(columns), reader.lines().place());
  }
  throw Error(
      fmt::format("{}: no power or energy column among {}", place, list_of(likeliest, [](auto&) { return true; })),
      "log power.draw with nvidia-smi --format=csv, or write headers with units, such as 'time [s],gpu0 power [W]'");
}

void keep_only(std::vector<Column>& columns, const std::string& wanted, const std::string& place) {
  const auto is_wanted = [&](const Column& c) {
    return carries_energy(c) && (lower(c.name) == lower(wanted) || lower(c.header) == lower(wanted));
  };
  if (std::ranges::none_of(columns, is_wanted)) {
    throw Error(fmt::format("{}: no power or energy column is named {}", place, quote(wanted)),
                "give --column one of " + list_of(columns, carries_energy));
  }
  for (Column& column : columns) {
    if (carries_energy(column) && !is_wanted(column)) column.role = Role::kIgnored;
  }
}

}  // namespace

CsvLayout read_layout(CsvReader& reader, const LogOptions& options) {
  CsvLayout layout{options.columns.empty() ? find_header(reader) : describe_all(options.columns)};
  const std::string place = reader.lines().place();
  if (std::ranges::none_of(layout.columns, carries_energy)) {
    throw UsageError("--columns names no power or energy column", "name one like power.draw or 'gpu0 power [W]'");
  }
  // nvidia-smi has many more fields with "power" in their names, and none of them is a reading.
  if (std::ranges::any_of(layout.columns, [](auto& c) { return carries_energy(c) && c.from_nvidia_smi; })) {
    for (Column& column : layout.columns) {
      if (carries_energy(column) && !column.unit) column.role = Role::kIgnored;
    }
  }
  if (!options.column.empty()) keep_only(layout.columns, options.column, place);

  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    if (column.role == Role::kTime && !layout.time) layout.time = i;
    if (column.role == Role::kDate && !layout.date) layout.date = i;
    if (column.role == Role::kReading) layout.readings.push_back(i);
    layout.from_nvidia_smi = layout.from_nvidia_smi || (carries_energy(column) && column.from_nvidia_smi);
  }
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    // Outside nvidia-smi's files, "index" numbers the rows.
    const bool numbers_rows = layout.columns[i].fact == "index" && !layout.from_nvidia_smi;
    if (layout.columns[i].role == Role::kIdentity && !numbers_rows) layout.identities.push_back(i);
  }
  if (!layout.time) std::swap(layout.time, layout.date);
  if (!layout.time && !options.interval_s) {
    throw Error(place + ": there is no time column",
                "give the time between rows, such as --interval 1s, or log a timestamp column");
  }
  if (layout.time && options.interval_s) {
    throw UsageError(place + ": the file has its own times", "leave out --interval");
  }
  return layout;
}

}  // namespace truewatt
