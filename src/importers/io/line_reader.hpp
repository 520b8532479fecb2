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

  /// The next line without its ending, valid until the next call. One with a hole of zeros is counted and left out.
  std::optional<std::string_view> next();
  /// The same, but a long line comes in several pieces, and each keeps its ending.
  std::optional<std::string_view> next_piece();
  /// All that is left.
  std::string rest();
  /// Replaces `block` by many whole lines, for which the caller must call `count_lines`. False if there are none.
  bool next_block(std::string& block);
  void count_lines(std::size_t count) { number_ += count; }
  /// For a hole in a piece or a block.
  void count_hole();
  [[nodiscard]] static bool has_hole(std::string_view text) { return text.find('\0') != std::string_view::npos; }
  /// Goes on with the same content in another form, which has so many more lines at its start.
  void replace_text(std::string text, std::size_t added_lines);

  /// The start of the file, for telling its format. Valid until something is read.
  [[nodiscard]] std::string_view opening() const { return buffer_; }
  [[nodiscard]] bool opening_is_all() const { return ended_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  /// Whether the last line given ran into the end of the file without a line ending.
  [[nodiscard]] bool unterminated() const { return unterminated_; }
  [[nodiscard]] bool was_cut() const { return was_cut_ || text_.was_cut(); }
  [[nodiscard]] std::size_t holes() const { return holes_; }
  [[nodiscard]] std::string place_of_first_hole() const { return place_of(first_hole_); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Such as "log.csv, line 12".
  [[nodiscard]] std::string place() const { return place_of(number_); }
  [[nodiscard]] std::string place_of(std::size_t line) const;

 private:
  bool refill();
  bool read_into(std::string& text, std::size_t start);
  std::optional<std::string_view> next_whatever();

  std::string name_;
  TextStream text_;
  char ending_ = '\n';
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t number_ = 0;
  std::size_t added_lines_ = 0;
  std::size_t holes_ = 0;
  std::size_t first_hole_ = 0;
  bool was_cut_ = false;
  bool ended_ = false;
  bool unterminated_ = false;
};

}  // namespace truewatt
