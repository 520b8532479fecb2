#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include "importers/io/text_stream.hpp"

namespace truewatt {

/// Reads a text file ("-" is standard input) a line at a time, as UTF-8 however it was saved or compressed.
/// Throws an Error for a file that is missing, unreadable, empty or not text.
class LineReader {
 public:
  static constexpr std::size_t kLongestLine = std::size_t{1} << 20U;

  explicit LineReader(const std::string& path, const std::string& encoding = {});
  LineReader(std::string name, std::unique_ptr<ByteStream> bytes, const std::string& encoding = "utf-8");

  /// The next line without its ending, valid until the next call.
  std::optional<std::string_view> next();
  /// The same, but a long line comes in several pieces, and each keeps its ending.
  std::optional<std::string_view> next_piece();
  /// All that is left.
  std::string rest();
  /// Replaces `block` by many whole lines, for which the caller must call `count_lines`. False if there are none.
  bool next_block(std::string& block);
  void count_lines(std::size_t count) { number_ += count; }

  /// The start of the file, for telling its format. Valid until something is read.
  [[nodiscard]] std::string_view opening() const { return buffer_; }
  [[nodiscard]] bool opening_is_all() const { return ended_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  /// Whether the last line given ran into the end of the file without a line ending.
  [[nodiscard]] bool unterminated() const { return unterminated_; }
  [[nodiscard]] bool was_cut() const { return text_.was_cut(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Such as "log.csv, line 12".
  [[nodiscard]] std::string place() const;

 private:
  bool refill();

  std::string name_;
  TextStream text_;
  char ending_ = '\n';
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t number_ = 0;
  bool ended_ = false;
  bool unterminated_ = false;
};

}  // namespace truewatt
