#pragma once

#include "importers/csv/regions_file.hpp"

namespace truewatt {

/// Reads id,start,first_token,end,input_tokens,output_tokens and optionally tenant, model and cached_tokens. Throws an
/// Error that names the line of any request that is impossible, or does not fit the measurement.
Requests read_requests(LineReader& lines, const Measurement& measurement, const RegionClock& clock);

}  // namespace truewatt
