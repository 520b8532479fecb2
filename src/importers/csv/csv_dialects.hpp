#pragma once

#include <string>
#include <vector>
#include "importers/csv/columns.hpp"

namespace truewatt {

/// Tells from a header which tool wrote the file, and corrects the columns by what is known of that tool.
/// Returns the format's name.
std::string apply_dialect(std::vector<Column>& columns, char separator);

}  // namespace truewatt
