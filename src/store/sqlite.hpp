#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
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
  Database(const std::string& path, Use use, std::string shown_name);

  void execute(const char* sql) const;
  /// Ends a transaction that failed, whatever state it is in.
  void roll_back() const;
  [[noreturn]] void fail() const;

 private:
  friend class Statement;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  Use use_;
  std::string name_;
};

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
  /// Text or a blob, valid until the next step.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  void reset();
  void bind(int position, std::int64_t value);
  void bind(int position, double value);
  void bind(int position, std::string_view text);
  void bind(int position, Blob blob);

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace truewatt
