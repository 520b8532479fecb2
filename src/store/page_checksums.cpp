#include "store/page_checksums.hpp"

#include <sqlite3.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <mutex>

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

int write_with_checksum(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  if (size == kPageBytes) {
    // Into SQLite's own copy, from which its rollback journal is made.
    auto* page = static_cast<unsigned char*>(const_cast<void*>(data));
    std::memcpy(page + kContentBytes, checksum_of(page, offset).data(), kChecksumBytes);
  }
  return plain_methods->xWrite(file, data, size, offset);
}

int open_with_checksums(sqlite3_vfs* /*ours*/, const char* name, sqlite3_file* file, int flags, int* opened_as) {
  const int status = plain_system->xOpen(plain_system, name, file, flags, opened_as);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return status;
  static const sqlite3_io_methods kMethods = [&] {
    plain_methods = file->pMethods;
    sqlite3_io_methods methods = *plain_methods;
    methods.xWrite = write_with_checksum;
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

const char* checksumming_file_system() {
  static sqlite3_vfs system;
  static std::once_flag registered;
  std::call_once(registered, [] {
    plain_system = sqlite3_vfs_find(nullptr);
    system = *plain_system;
    system.zName = "truewatt";
    system.xOpen = open_with_checksums;
    sqlite3_vfs_register(&system, 0);
  });
  return system.zName;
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
