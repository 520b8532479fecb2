#pragma once

#include "importers/csv/regions_file.hpp"
#include "importers/csv/table_header.hpp"

namespace truewatt {

/// Reads id,start,first_token,end,input_tokens,output_tokens and optionally tenant, model and cached_tokens. Throws an
/// Error that names the line of any request that is impossible, or does not fit the measurement.
Requests read_requests(LineReader& lines, const Measurement& measurement, const RegionClock& clock);

enum class RequestField { kId, kStart, kFirstToken, kEnd, kInput, kOutput, kCached, kTenant, kModel, kEstimated };
/// What a column or a key of this name holds, in our files or in public traces.
std::optional<RequestField> request_field(const Heading& heading);

/// A whole number of tokens, with or without marks between its thousands. Throws an Error that names the line.
double read_token_count(const CsvReader& reader, std::size_t column, std::string_view which);

}  // namespace truewatt
