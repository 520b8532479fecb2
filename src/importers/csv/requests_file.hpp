#pragma once

#include "importers/csv/regions_file.hpp"

namespace truewatt {

/// Reads id,start,first_token,end,input_tokens,output_tokens and optionally tenant, model and cached_tokens. Throws an
/// Error that names the line of any request that is impossible, or does not fit the measurement.
/// For a bill `of_period`, requests may reach past the measurement, and those that miss it are left out.
void add_requests(LineReader& lines, Measurement& measurement, const RegionClock& clock, bool of_period);

}  // namespace truewatt
