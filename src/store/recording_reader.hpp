#pragma once

#include <memory>
#include <string>

#include "core/data/measurement.hpp"

namespace truewatt {

struct SharedDatabase;

/// Whether the file starts as an SQLite file does.
bool looks_like_recording(const std::string& path);

/// kTrust is for a file that has just been opened and found whole.
enum class Checksums { kVerify, kTrust };

/// Opens a recording, finished or not, with time zero at the start of its command. Samples stay on disk until they
/// are asked for. Throws an Error.
/// Regions that ended before `regions_since_s` may be left out.
Measurement open_recording(const std::string& path, double regions_since_s = -kForever,
                           Checksums checksums = Checksums::kVerify);
/// The same through a writer's own connection, whose pages are not checked.
Measurement open_recording(std::shared_ptr<SharedDatabase> database, const std::string& name, double regions_since_s);

}  // namespace truewatt
