#pragma once

#include <ostream>
#include <string>

#include "core/results/characterization.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

std::string render_characterization(const Characterization& result, const Style& style);

/// The schema truewatt.profile/1, which is also how profiles are stored. Keys may be added, never renamed.
void write_profile_json(const Characterization& result, std::ostream& out);

}  // namespace truewatt
