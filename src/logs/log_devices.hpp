#pragma once

#include <optional>
#include <vector>

#include "core/measurement.hpp"
#include "logs/csv_layout.hpp"

namespace truewatt {

/// The rows of a log that share the same identifying cells.
struct RowGroup {
  explicit RowGroup(std::size_t readings) : samples(readings), absent(readings, 0) {}
  void add(std::size_t reading, const Column& column, double time, std::optional<double> value);

  Facts facts;
  std::vector<Samples> samples;  ///< per reading column of the layout
  std::vector<std::size_t> absent;
  std::size_t rows = 0;
  double last_time = -kForever;
};

/// Turns the groups into devices and their channels, with the models that their columns and names suggest.
void add_devices(const CsvLayout& layout, std::vector<RowGroup> groups, const LogOptions& options, Measurement& log);

}  // namespace truewatt
