#include "store/page_checksums.hpp"

#include <sqlite3.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <tuple>

namespace truewatt {
namespace {

using Checksum = std::array<unsigned char, kChecksumBytes>;
constexpr int kContentBytes = kPageBytes - kChecksumBytes;

Checksum checksum_of(const unsigned char* page, std::int64_t offset) {
  const uLong crc = ::crc32(static_cast<uLong>(offset / kPageBytes + 1), page, kContentBytes);
  Checksum bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<unsigned char>(crc >> (8 * i));
  return bytes;
}

sqlite3_vfs* plain_system = nullptr;
const sqlite3_io_methods* plain_methods = nullptr;
std::once_flag methods_seen;

int write_with_checksum(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  if (size == kPageBytes) {
    // Into SQLite's own copy, from which its rollback journal is made.
    auto* page = static_cast<unsigned char*>(const_cast<void*>(data));
    std::memcpy(page + kContentBytes, checksum_of(page, offset).data(), kChecksumBytes);
  }
  return plain_methods->xWrite(file, data, size, offset);
}

/// As Lustre answers without its flock option, and NFS without its lock service.
bool has_no_locks(int status) {
  return status != SQLITE_OK && (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP);
}

/// A recording has one writer, so it can do without.
int lock_if_possible(sqlite3_file* file, int level) {
  errno = 0;
  const int status = plain_methods->xLock(file, level);
  return has_no_locks(status) ? SQLITE_OK : status;
}

/// Without locks its writer may be at work, and must not have its journal rolled back.
int check_for_writer(sqlite3_file* file, int* has_writer) {
  errno = 0;
  const int status = plain_methods->xCheckReservedLock(file, has_writer);
  if (!has_no_locks(status)) return status;
  *has_writer = 1;
  return SQLITE_OK;
}

template <bool WritesChecksums>
int open_recording(sqlite3_vfs* /*ours*/, const char* name, sqlite3_file* file, int flags, int* opened_as) {
  const int status = plain_system->xOpen(plain_system, name, file, flags, opened_as);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return status;
  std::call_once(methods_seen, [&] { plain_methods = file->pMethods; });
  static const sqlite3_io_methods kMethods = [&] {
    sqlite3_io_methods methods = *file->pMethods;
    if (WritesChecksums) methods.xWrite = write_with_checksum;
    methods.xLock = lock_if_possible;
    methods.xCheckReservedLock = check_for_writer;
    return methods;
  }();
  file->pMethods = &kMethods;
  return status;
}

/// Through SQLite's descriptor, since closing another one would drop its locks.
bool read_bytes(sqlite3* database, unsigned char* bytes, int size, std::int64_t offset) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  return file != nullptr && file->pMethods != nullptr && file->pMethods->xRead(file, bytes, size, offset) == SQLITE_OK;
}

}  // namespace

const char* recording_file_system(bool writes_checksums) {
  static std::array<sqlite3_vfs, 2> systems;
  static std::once_flag registered;
  std::call_once(registered, [] {
    plain_system = sqlite3_vfs_find(nullptr);
    systems.fill(*plain_system);
    std::tie(systems[0].zName, systems[0].xOpen) = std::pair("truewatt-reader", &open_recording<false>);
    std::tie(systems[1].zName, systems[1].xOpen) = std::pair("truewatt", &open_recording<true>);
    for (sqlite3_vfs& system : systems) sqlite3_vfs_register(&system, 0);
  });
  return systems.at(writes_checksums ? 1 : 0).zName;
}

PageState check_pages(sqlite3* database, std::int64_t pages) {
  constexpr std::int64_t kLockPage = std::int64_t{1} << 30U;  // SQLite never writes it
  std::array<unsigned char, kPageBytes> page{};
  for (std::int64_t offset = 0; offset < pages * kPageBytes; offset += kPageBytes) {
    if (offset == kLockPage) continue;
    if (!read_bytes(database, page.data(), kPageBytes, offset)) return PageState::kDamaged;
    if (std::memcmp(checksum_of(page.data(), offset).data(), page.data() + kContentBytes, kChecksumBytes) != 0)
      return offset == 0 ? PageState::kEdited : PageState::kDamaged;
  }
  return pages > 0 ? PageState::kWhole : PageState::kDamaged;
}

bool has_room_for_checksums(sqlite3* database) {
  constexpr std::int64_t kReservedBytesField = 20;
  unsigned char reserved = 0;
  return read_bytes(database, &reserved, 1, kReservedBytesField) && reserved == kChecksumBytes;
}

}  // namespace truewatt
