#pragma once

#include <string>

#include <functional>
#include <span>
#include "core/data/measurement.hpp"
#include "importers/csv/csv_reader.hpp"

namespace truewatt {

/// How a regions file's clock differs from the measurement's.
struct RegionClock {
  std::optional<TimeZone> zone;
  double shift_s = 0;
  std::function<double(std::span<const Region>)> find_shift;  ///< a further one, if it is to be found from the data
  bool has_shift = false;                                     ///< even if that is 0
};

/// Reads the cells of a table that are times, spelled as a measurement's are.
class TimeCells {
 public:
  TimeCells(const CsvReader& reader, const Measurement& measurement, const RegionClock& clock);
  /// Of the reader's present row, on the measurement's clock. Throws an Error that names the line.
  double read(std::size_t column, std::optional<double> unit_s, std::string_view which);
  [[nodiscard]] bool is_time(std::string_view cell) const { return axis_.parse(cell).has_value(); }

 private:
  const CsvReader& reader_;
  const Measurement& measurement_;
  TimeAxis axis_;
  double shift_s_;
  double near_;  // a time of day, or one in an hour that repeats, is the one nearest to the time before
};

/// The span, and as much beyond it as lies between two polls.
Interval reach_of(const Measurement& measurement);

/// Adds the regions of a CSV file (name,start,end and optionally device), whose times are spelled as the
/// measurement's are. Throws an Error that names the line of any region that does not fit the measurement.
void add_regions(LineReader& lines, Measurement& measurement, const RegionClock& clock = {});

/// Throws an Error that starts with `what` unless `time` lies within the measurement, give or take a poll.
void require_within(
    const Measurement& measurement, Interval time, const std::string& what,
    const std::string& remedy = "spell times as the log does, and log from before the work starts until after it ends");

/// The fewest whole or half hours by which `time` must move to lie within `reach`, as between time zones.
std::optional<double> hours_to_fit(Interval time, Interval reach);

}  // namespace truewatt
