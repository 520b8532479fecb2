#include "importers/csv/regions_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "importers/csv/csv_reader.hpp"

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
    std::string header = lower(reader.cell(i));
    std::ranges::replace_if(
        header, [](char c) { return c == '_' || c == '[' || c == ']' || c == '(' || c == ')' || c == '#'; }, ' ');
    std::vector<std::string> words = words_of(header);
    const auto unit = words.size() > 1 ? seconds_per(words.back()) : std::nullopt;
    if (unit) words.pop_back();
    if (words.size() > 1) std::erase(words, "time");
    const std::string word = join(words, " ");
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
    if (lower(device.id) == wanted || device.id == "gpu" + wanted || device.identity.key() == cell) {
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
  TimeAxis axis = measurement.axis;
  axis.decimal_mark = reader.decimal_mark();
  axis.seconds_per_unit = columns.unit_s.value_or(axis.seconds_per_unit);
  if (clock.zone) axis.zone = *clock.zone;
  const Interval reach = reach_of(measurement);
  // A time of day, or one in an hour that repeats, is the one nearest to the region before.
  double near = reach.start + std::min(reach.length() / 2, 0.45 * kDayS) - clock.shift_s;
  const auto read_time = [&](std::size_t column, std::string_view which) {
    const std::string_view cell = reader.cell(column);
    if (const auto time = axis.parse(cell, near); time && std::abs(*time) < 1e12) return near = *time;
    throw Error(fmt::format("{}: the {} {}", lines.place(), which,
                            cell.empty() ? "is missing" : quote(cell) + " is not a time"),
                "spell times as the log does, such as " + axis.format(measurement.span().start));
  };
  const auto read_end = [&](double start) {
    if (columns.end != kAbsent) return read_time(columns.end, "end");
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
    const bool is_comment =
        (reader.cell(0).starts_with('#') || (has_no_digits && (found.empty() || first.empty()))) && !axis.parse(first);
    if (is_comment || lower(reader.cell(columns.start)) == header_start) continue;
    const double start = read_time(columns.start, "start");
    const Interval time{start + clock.shift_s, read_end(start) + clock.shift_s};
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
