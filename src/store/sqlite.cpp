#include "store/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "core/base/error.hpp"

namespace truewatt {

Database::Database(const std::string& path, Use use, std::string shown_name)
    : handle_(nullptr, sqlite3_close_v2), use_(use), name_(std::move(shown_name)) {
  // Without a folder, SQLite gives names such as ":memory:" a meaning of their own.
  const std::string file = path.empty() ? ":memory:" : path.starts_with('/') ? path : "./" + path;
  sqlite3* opened = nullptr;
  // A reader may have to roll back what a killed writer left. SQLite falls back to reading only.
  const int status =
      sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, recording_file_system(use == Use::kWrite));
  handle_.reset(opened);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, 5000);
  execute("PRAGMA trusted_schema = OFF; PRAGMA cache_size = -512");
  if (use == Use::kRead) return;
  // A rollback journal works on NFS, where a write-ahead log does not. Without secure_delete, a page that was never
  // used would never be written, and so have no checksum.
  execute(
      fmt::format(
          "PRAGMA page_size = {}; PRAGMA secure_delete = ON; PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST",
          kPageBytes)
          .c_str());
  int reserved = kChecksumBytes;
  sqlite3_file_control(opened, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
}

void Database::execute(const char* sql) const {
  if (sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

std::int64_t Database::number(const char* sql) const {
  Statement statement(*this, sql);
  return statement.step() ? statement.integer(0) : 0;
}

void Database::copy_to(const Database& other) const {
  other.execute("PRAGMA journal_mode = MEMORY");  // it has nothing to lose yet
  sqlite3_backup* backup = sqlite3_backup_init(other.handle_.get(), "main", handle_.get(), "main");
  const bool is_done = backup != nullptr && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
  if (sqlite3_backup_finish(backup) != SQLITE_OK || !is_done) other.fail();
  other.execute("PRAGMA journal_mode = PERSIST");
}

PageState Database::check_pages() const { return truewatt::check_pages(handle_.get(), number("PRAGMA page_count")); }

Transaction::~Transaction() {
  sqlite3* handle = database_.handle_.get();
  if (sqlite3_get_autocommit(handle) == 0) sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

void remove_journal_of(const std::string& file) { ::unlink((file + "-journal").c_str()); }

void remove_with_journal(const std::string& file) {
  ::unlink(file.c_str());
  remove_journal_of(file);
}

void Database::fail() const {
  if (sqlite3_errcode(handle_.get()) == SQLITE_NOMEM) throw std::bad_alloc();
  const char* why = sqlite3_errmsg(handle_.get());
  if (use_ == Use::kWrite) {
    throw Error(fmt::format("cannot write {}: {}", name_, why), "make room on that disk, or record elsewhere with -o");
  }
  throw Error(fmt::format("cannot read the recording {}: {}", name_, why),
              "it may be cut off or damaged; copy it again, with its -journal file if it has one");
}

Statement::Statement(const Database& database, const char* sql)
    : database_(&database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.handle_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) database.fail();
  handle_.reset(prepared);
}

bool Statement::step() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_->fail();
  return status == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(handle_.get(), column); }
double Statement::real(int column) const { return sqlite3_column_double(handle_.get(), column); }

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {data == nullptr ? "" : data, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void Statement::reset() { sqlite3_reset(handle_.get()); }
void Statement::bind(int position, std::int64_t value) { sqlite3_bind_int64(handle_.get(), position, value); }
void Statement::bind(int position, double value) { sqlite3_bind_double(handle_.get(), position, value); }

void Statement::bind(int position, std::optional<double> value) {
  value ? sqlite3_bind_double(handle_.get(), position, *value) : sqlite3_bind_null(handle_.get(), position);
}

bool Statement::is_null(int column) const { return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL; }

void Statement::bind(int position, std::string_view text) {
  sqlite3_bind_text64(handle_.get(), position, text.empty() ? "" : text.data(), text.size(), SQLITE_TRANSIENT,
                      SQLITE_UTF8);
}

void Statement::bind(int position, Blob blob) {
  sqlite3_bind_blob64(handle_.get(), position, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT);
}

}  // namespace truewatt
