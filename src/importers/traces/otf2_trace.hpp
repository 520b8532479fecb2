#pragma once

#include <string>
#include "core/data/measurement.hpp"
#include "importers/log_options.hpp"
#include "importers/profiles/profile_trace.hpp"

namespace truewatt {

/// The path itself if it names an OTF2 anchor file, or the traces.otf2 in it if it is a folder. Otherwise empty.
std::string otf2_anchor_at(const std::string& path);
/// A trace's power and energy metrics, with its regions and GPU kernels. Throws an Error.
Measurement read_otf2(const std::string& anchor, const LogOptions& options);
/// Only the regions of the host, of a trace of one node that has the time of day. Throws an Error.
ProfileTrace read_otf2_ranges(const std::string& anchor);

}  // namespace truewatt
