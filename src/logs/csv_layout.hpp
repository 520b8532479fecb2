#pragma once

#include <optional>
#include <string>
#include <vector>

#include "logs/columns.hpp"
#include "logs/csv_reader.hpp"

namespace truewatt {

struct LogOptions {
  std::string column;                ///< the power or energy column to use; empty for the best
  std::vector<std::string> columns;  ///< names for a file that has no header
  std::optional<double> interval_s;  ///< spacing for a file that has no times
  bool every_column = false;         ///< keep all of a device's power columns, not only the best
};

/// Which columns of a CSV log matter.
struct CsvLayout {
  std::vector<Column> columns;
  std::optional<std::size_t> time;
  std::optional<std::size_t> date;  ///< where the time column holds only the time of day
  std::vector<std::size_t> readings;
  std::vector<std::size_t> identities;
  bool from_nvidia_smi = false;
};

/// Reads up to and including the header. Throws an Error if there is no usable one.
CsvLayout read_layout(CsvReader& reader, const LogOptions& options);

}  // namespace truewatt
