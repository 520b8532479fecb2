#pragma once

#include "importers/csv/csv_reader.hpp"
#include "importers/csv/row_devices.hpp"

namespace truewatt {

/// Reads the rest of a table with a row per run. Runs become regions, and the time between them is left out.
void read_runs(LogBuilder& builder, const CsvLayout& layout, CsvReader& reader, RowDevices& devices);

}  // namespace truewatt
