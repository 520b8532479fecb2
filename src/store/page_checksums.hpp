#pragma once

#include <cstdint>

struct sqlite3;

// Each page of a recording ends in a CRC-32 of its number and content, in bytes that SQLite reserves for extensions.
// Any SQLite can still read the file.
namespace truewatt {

constexpr int kPageBytes = 4096;
constexpr int kChecksumBytes = 4;

/// The name of an SQLite file system that works where files cannot be locked, and can give each page its checksum.
const char* recording_file_system(bool writes_checksums);

enum class PageState {
  kWhole,
  kEdited,  ///< the first page differs, as it does after any other program's transaction
  kDamaged,
};

/// Reads the whole file. Call it within a transaction.
PageState check_pages(sqlite3* database, std::int64_t pages);
/// Whether the file's header leaves room for checksums.
bool has_room_for_checksums(sqlite3* database);

}  // namespace truewatt
