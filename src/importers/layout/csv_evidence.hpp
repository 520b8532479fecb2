#pragma once

#include <string>
#include "importers/layout/csv_layout.hpp"

namespace truewatt {

/// Settles what the header leaves open, from the first rows: units, which rows are which device's, the direction of
/// time, and what a row stands for. Throws an Error that names the flag for what cannot be settled.
void settle_from_rows(CsvLayout& layout, const CsvRows& rows, const LogOptions& options, const LineReader& lines);

/// Whether a file's first row is only the end of one like the second.
bool lost_its_start(const std::vector<std::string>& first, const std::vector<std::string>& second);

}  // namespace truewatt
