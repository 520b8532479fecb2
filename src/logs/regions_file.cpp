#include "logs/regions_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "logs/csv_reader.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kAbsent = std::string::npos;
constexpr std::string_view kForm = "write a header name,start,end and a row for each region";

struct RegionColumns {
  std::size_t name = kAbsent;
  std::size_t start = kAbsent;
  std::size_t end = kAbsent;
  std::size_t device = kAbsent;
  std::optional<double> unit_s;

  [[nodiscard]] bool complete() const { return name != kAbsent && start != kAbsent && end != kAbsent; }
};

RegionColumns columns_in(const CsvReader& reader) {
  RegionColumns found;
  for (std::size_t i = 0; i < reader.cells().size(); ++i) {
    const std::string header = lower(reader.cell(i));
    const std::size_t bracket = header.find_first_of("[(");
    const std::string_view word = trim(std::string_view(header).substr(0, bracket));
    if (word == "name") found.name = i;
    if (word == "start") found.start = i;
    if (word == "end") found.end = i;
    if (word == "device") found.device = i;
    if (word == "start" && bracket != kAbsent)
      found.unit_s = seconds_per(header.substr(bracket + 1, header.size() - bracket - 2));
  }
  return found;
}

RegionColumns read_header(CsvReader& reader) {
  constexpr int kMostTitleRows = 20;
  for (int row = 0; row < kMostTitleRows && reader.next(); ++row) {
    if (const RegionColumns columns = columns_in(reader); columns.complete()) return columns;
  }
  throw Error(reader.lines().name() + ", line 1: there is no header with name, start and end", std::string(kForm));
}

int find_device(const Measurement& measurement, std::string_view cell, const LineReader& lines) {
  if (cell.empty()) return kEveryDevice;
  const std::string wanted = lower(cell);
  std::vector<std::string> known;
  for (const Device& device : measurement.devices) {
    const auto uuid = device.facts.find("uuid");
    if (lower(device.id) == wanted || device.id == "gpu" + wanted ||
        (uuid != device.facts.end() && uuid->second == cell)) {
      return static_cast<int>(known.size());
    }
    known.push_back(printable(device.id));
  }
  throw Error(fmt::format("{}: {} has no device {}", lines.place(), measurement.file, quote(cell)),
              "use one of " + join(known, ", ") + ", or leave the cell empty for all of them");
}

/// The span, and as much beyond it as lies between two polls.
Interval reach_of(const Measurement& measurement) {
  std::size_t most = 2;
  for (const Track& track : measurement.tracks) most = std::max(most, track.series->size());
  const Interval span = measurement.span();
  return span.widened(span.length() / static_cast<double>(most - 1) + 1e-6);
}

}  // namespace

void require_within(const Measurement& measurement, Interval time, const std::string& what) {
  const Interval reach = reach_of(measurement);
  if (reach.contains(time.start) && reach.contains(time.end)) return;
  const Interval span = measurement.span();
  const bool early = time.start < reach.start;
  const double hours = std::round((time.start - span.middle()) / 1800) / 2;
  const bool other_zone = hours != 0 && std::abs(hours) <= 26 && reach.contains(time.start - 3600 * hours) &&
                          reach.contains(time.end - 3600 * hours) && span.length() < 1800;
  throw Error(fmt::format("{} lies outside {}, which runs from {} to {}: it reaches {} {}", what, measurement.file,
                          measurement.axis.format(span.start), measurement.axis.format(span.end),
                          format_duration(early ? span.start - time.start : time.end - span.end),
                          early ? "before the start" : "past the end"),
              other_zone ? fmt::format("it would fit if moved by {:+g} h, so write both in the same time zone", -hours)
                         : "spell times as the log does, and log from before the work starts until after it ends");
}

void add_regions_from_file(const std::string& path, Measurement& measurement) {
  CsvReader reader(path);
  const RegionColumns columns = read_header(reader);
  const std::string header_name(reader.cell(columns.name));
  const std::string header_start(reader.cell(columns.start));
  TimeAxis axis = measurement.axis;
  axis.decimal_mark = reader.decimal_mark();
  axis.seconds_per_unit = columns.unit_s.value_or(axis.seconds_per_unit);
  const Interval reach = reach_of(measurement);
  const auto read_time = [&](std::size_t column, std::string_view which) {
    const std::string_view cell = reader.cell(column);
    if (const auto time = axis.parse(cell, reach.middle())) return *time;
    throw Error(fmt::format("{}: the {} {}", reader.lines().place(), which,
                            cell.empty() ? "is missing" : quote(cell) + " is not a time"),
                "spell times as the log does, such as " + axis.format(measurement.span().start));
  };

  Regions& regions = measurement.regions;
  const std::size_t before = regions.all.size();
  while (reader.next()) {
    const std::string_view name = reader.cell(columns.name);
    const bool is_comment = reader.cell(0).starts_with('#') && reader.cell(columns.end).empty();
    if (is_comment || (name == header_name && reader.cell(columns.start) == header_start)) continue;
    const Interval time{read_time(columns.start, "start"), read_time(columns.end, "end")};
    if (name.empty()) throw Error(reader.lines().place() + ": the region has no name", std::string(kForm));
    if (time.length() < 0) {
      throw Error(fmt::format("{}: region {} ends before it starts", reader.lines().place(), quote(name)),
                  "check the order of its times, and that the line is not cut off");
    }
    if (!reach.contains(time.start) || !reach.contains(time.end)) {
      require_within(measurement, time, fmt::format("{}: region {}", reader.lines().place(), quote(name)));
    }
    regions.all.push_back(
        {time, regions.names.intern(name), find_device(measurement, reader.cell(columns.device), reader.lines())});
  }
  if (regions.all.size() == before)
    throw Error(reader.lines().place() + ": there is a header but no region", std::string(kForm));
}

}  // namespace truewatt
