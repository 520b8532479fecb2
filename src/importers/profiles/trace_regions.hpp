#pragma once

#include "importers/csv/regions_file.hpp"
#include "importers/profiles/profile_trace.hpp"

namespace truewatt {

/// Adds the regions of a CSV file or of a profiler's trace, whichever it is. `gpus` are the measurement's for the
/// trace's in order, or empty. Throws an Error.
void add_regions_or_trace(std::unique_ptr<ByteStream> bytes, const std::string& path, const std::string& encoding,
                          Measurement& measurement, const RegionClock& clock, const std::vector<std::string>& gpus);

/// Kernels and copies become regions on their GPUs, and the ranges that launched them their owners. Without any, the
/// ranges are the regions, with the timing `of_ranges`. Throws an Error.
void add_trace(ProfileTrace trace, Measurement& measurement, const RegionClock& clock,
               const std::vector<std::string>& gpus, Timing of_ranges = Timing::kGiven);

}  // namespace truewatt
