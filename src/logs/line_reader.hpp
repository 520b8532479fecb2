#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

/// Reads a text file ("-" is standard input) a line at a time, as UTF-8 whether it was saved so or as UTF-16.
/// Throws an Error for a file that is missing, unreadable, empty or not text.
class LineReader {
 public:
  static constexpr std::size_t kLongestLine = std::size_t{1} << 20U;

  explicit LineReader(const std::string& path);

  /// The next line without its ending, valid until the next call.
  std::optional<std::string_view> next();
  /// The start of the file, for telling its format. Valid until the first call of `next`.
  [[nodiscard]] std::string_view opening() const { return buffer_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  /// Whether the last line given ran into the end of the file without a line ending.
  [[nodiscard]] bool unterminated() const { return unterminated_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Such as "log.csv, line 12".
  [[nodiscard]] std::string place() const;

 private:
  enum class Encoding { kUnknown, kBytes, kUtf16Little, kUtf16Big };
  bool refill();
  void choose_encoding(std::string& start);
  void append_utf16(std::string_view bytes);

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Encoding encoding_ = Encoding::kUnknown;
  char ending_ = '\n';
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t number_ = 0;
  unsigned high_surrogate_ = 0;
  bool unterminated_ = false;
};

}  // namespace truewatt
