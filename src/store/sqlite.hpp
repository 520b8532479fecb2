#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "store/page_checksums.hpp"

struct sqlite3_stmt;

namespace truewatt {

/// Bytes, as opposed to text.
struct Blob {
  std::string_view bytes;
};

/// An SQLite file. Every failure throws an Error that names it.
class Database {
 public:
  enum class Use { kRead, kWrite };
  /// With an empty `path` it is in memory. A writer gives the pages checksums.
  Database(const std::string& path, Use use, std::string shown_name);

  void execute(const char* sql) const;
  /// The first value of a statement's first row, or 0.
  [[nodiscard]] std::int64_t number(const char* sql) const;
  /// Into an empty one.
  void copy_to(const Database& other) const;
  [[nodiscard]] bool has_checksums() const { return has_room_for_checksums(handle_.get()); }
  /// Call it within a transaction.
  [[nodiscard]] PageState check_pages() const;
  [[noreturn]] void fail() const;

 private:
  friend class Statement;
  friend class Transaction;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  Use use_;
  std::string name_;
};

/// One connection for a recording's writer and its readers, which follow it when it moves.
struct SharedDatabase {
  explicit SharedDatabase(Database its_database) : database(std::move(its_database)) {}
  Database database;
  std::mutex mutex;
};

/// Rolls back unless it is committed.
class Transaction {
 public:
  explicit Transaction(const Database& database, const char* begin = "BEGIN") : database_(database) {
    database.execute(begin);
  }
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  void commit() const { database_.execute("COMMIT"); }

 private:
  const Database& database_;
};

void remove_journal_of(const std::string& file);
void remove_with_journal(const std::string& file);

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  /// Starts over with these parameters.
  template <typename... Values>
  Statement& with(const Values&... values) {
    reset();
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }
  /// Whether there is another row.
  bool step();

  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] bool is_null(int column) const;
  /// Text or a blob, valid until the next step.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  void reset();
  void bind(int position, std::int64_t value);
  void bind(int position, double value);
  void bind(int position, std::optional<double> value);
  void bind(int position, std::string_view text);
  void bind(int position, Blob blob);

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace truewatt
