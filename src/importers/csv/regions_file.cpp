#include "importers/csv/regions_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/csv/table_header.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kAbsent = std::string::npos;
constexpr std::string_view kForm = "write a header name,start,end and a row for each region";

struct RegionColumns {
  std::size_t name = kAbsent;
  std::size_t start = kAbsent;
  std::size_t end = kAbsent;
  std::size_t device = kAbsent;
  std::size_t duration = kAbsent;
  double duration_unit_s = 1;
  std::optional<double> unit_s;

  [[nodiscard]] bool complete() const {
    return name != kAbsent && start != kAbsent && (end != kAbsent || duration != kAbsent);
  }
};

RegionColumns columns_in(const CsvReader& reader) {
  RegionColumns found;
  for (std::size_t i = 0; i < reader.cells().size(); ++i) {
    const auto [word, unit] = Heading(reader.cell(i));
    if (word == "name" || (found.name == kAbsent && (word == "region" || word == "label" || word == "phase")))
      found.name = i;
    if (word == "start" || word == "begin") std::tie(found.start, found.unit_s) = std::pair(i, unit);
    if (word == "end" || word == "stop") found.end = i;
    if (word == "duration") std::tie(found.duration, found.duration_unit_s) = std::pair(i, unit.value_or(1));
    if (word == "device" || word == "gpu") found.device = i;
  }
  return found;
}

RegionColumns read_header(CsvReader& reader) {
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
    if (lower(device.id) == wanted || device.id == "gpu" + wanted || device.identity.key() == cell) {
      return static_cast<int>(known.size());
    }
    known.push_back(printable(device.id));
  }
  throw Error(fmt::format("{}: {} has no device {}", lines.place(), measurement.file, quote(cell)),
              "use one of " + join(known, ", ") + ", or leave the cell empty for all of them");
}

}  // namespace

Interval reach_of(const Measurement& measurement) {
  std::size_t most = 2;
  for (const Track& track : measurement.tracks) most = std::max(most, track.series->size());
  const Interval span = measurement.span();
  return span.widened(span.length() / static_cast<double>(most - 1) + 1e-6);
}

TimeCells::TimeCells(const CsvReader& reader, const Measurement& measurement, const RegionClock& clock)
    : reader_(reader), measurement_(measurement), axis_(measurement.axis), shift_s_(clock.shift_s) {
  axis_.decimal_mark = reader.decimal_mark();
  if (clock.zone) axis_.zone = *clock.zone;
  const Interval reach = reach_of(measurement);
  near_ = reach.start + std::min(reach.length() / 2, 0.45 * kDayS) - clock.shift_s;
}

double TimeCells::read(std::size_t column, std::optional<double> unit_s, std::string_view which) {
  const std::string_view cell = reader_.cell(column);
  axis_.seconds_per_unit = unit_s.value_or(measurement_.axis.seconds_per_unit);
  if (const auto time = axis_.parse(cell, near_); time && std::abs(*time) < 1e12) return (near_ = *time) + shift_s_;
  throw Error(fmt::format("{}: the {} {}", reader_.lines().place(), which,
                          cell.empty() ? "is missing" : quote(cell) + " is not a time"),
              "spell times as the log does, such as " + axis_.format(measurement_.span().start));
}

std::optional<double> hours_to_fit(Interval time, Interval reach) {
  for (const double step : {1.0, 0.5}) {
    for (int count = 1; count * step <= 26; ++count) {
      for (const double hours : {count * step, -count * step}) {
        if (reach.contains(time.start + 3600 * hours) && reach.contains(time.end + 3600 * hours)) return hours;
      }
    }
  }
  return std::nullopt;
}

void require_within(const Measurement& measurement, Interval time, const std::string& what, const std::string& remedy) {
  const Interval reach = reach_of(measurement);
  if (reach.contains(time.start) && reach.contains(time.end)) return;
  const Interval span = measurement.span();
  const bool early = time.start < reach.start;
  const auto hours = hours_to_fit(time, reach);
  throw Error(fmt::format("{} lies outside {}, which runs from {} to {}: it reaches {} {}", what, measurement.file,
                          measurement.axis.format(span.start), measurement.axis.format(span.end),
                          format_duration(early ? span.start - time.start : time.end - span.end),
                          early ? "before the start" : "past the end"),
              hours ? fmt::format("it would fit if moved by {0:+g} h, as if they were in different time zones; give "
                                  "--timezone, or --shift FILE={0:+g}h",
                                  *hours)
                    : remedy);
}

void add_regions(LineReader& lines, Measurement& measurement, const RegionClock& clock) {
  CsvReader reader(lines);
  const RegionColumns columns = read_header(reader);
  const std::string header_start = lower(reader.cell(columns.start));
  const Interval reach = reach_of(measurement);
  TimeCells times(reader, measurement, clock);
  const auto read_end = [&](double start) {
    if (columns.end != kAbsent) return times.read(columns.end, columns.unit_s, "end");
    const auto stamp = read_stamp(reader.cell(columns.duration), reader.decimal_mark());
    if (!stamp || stamp->whole_s > 1e12) throw Error(lines.place() + ": the duration is missing", std::string(kForm));
    return start + stamp->fraction_s + stamp->whole_s * stamp->unit_s.value_or(columns.duration_unit_s);
  };

  NameTable names;
  std::vector<Region> found;
  std::vector<std::size_t> line_of;
  while (reader.next()) {
    const std::string_view name = reader.cell(columns.name);
    const std::string_view first = reader.cell(columns.start);
    const bool has_no_digits =
        std::ranges::all_of(reader.cells(), [](auto cell) { return cell.find_first_of("0123456789") == kAbsent; });
    const bool is_comment = (reader.cell(0).starts_with('#') || (has_no_digits && (found.empty() || first.empty()))) &&
                            !times.is_time(first);
    if (is_comment || lower(reader.cell(columns.start)) == header_start) continue;
    const double start = times.read(columns.start, columns.unit_s, "start");
    const Interval time{start, read_end(start)};
    if (name.empty()) throw Error(lines.place() + ": the region has no name", std::string(kForm));
    if (time.length() < 0) {
      throw Error(fmt::format("{}: region {} ends before it starts", lines.place(), quote(name)),
                  "check the order of its times, and that the line is not cut off");
    }
    found.push_back({time, names.intern(name), find_device(measurement, reader.cell(columns.device), lines)});
    line_of.push_back(lines.number());
  }
  if (found.empty()) throw Error(lines.place() + ": there is a header but no region", std::string(kForm));
  // A spreadsheet's last row may add up the columns.
  if (found.size() > 1 && lower(names[found.back().name]) == "total" && !reach.contains(found.back().time.end))
    found.pop_back();
  const double further_s = clock.find_shift ? clock.find_shift(found) : 0;
  Interval all{kForever, -kForever};
  for (Region& region : found) {
    region.name = measurement.regions.names.intern(names[region.name]);
    region.time = {region.time.start + further_s, region.time.end + further_s};
    all = {std::min(all.start, region.time.start), std::max(all.end, region.time.end)};
  }
  const auto stray = std::ranges::find_if(
      found, [&](const Region& one) { return !reach.contains(one.time.start) || !reach.contains(one.time.end); });
  if (stray != found.end()) {
    require_within(measurement, hours_to_fit(all, reach) ? all : stray->time,
                   fmt::format("{}, line {}: region {}", lines.name(), line_of[stray - found.begin()],
                               quote(measurement.regions.names[stray->name])));
  }
  if (measurement.regions.all.empty()) return measurement.regions.all.swap(found);
  measurement.regions.all.insert(measurement.regions.all.end(), found.begin(), found.end());
}

}  // namespace truewatt
