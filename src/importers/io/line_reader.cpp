#include "importers/io/line_reader.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <utility>
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

bool looks_binary(std::string_view start) {
  start = start.substr(0, 1024);
  std::size_t odd = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto c = static_cast<unsigned char>(start[i]);
    const bool is_of_hole = c == 0 && i > 0 && start[i - 1] == '\0';
    odd += !is_of_hole && (c < 9 || (c > 13 && c < 32 && c != 27)) ? 1 : 0;
  }
  return odd > 1 && odd * 50 > start.size();
}

}  // namespace

LineReader::LineReader(const std::string& path, const std::string& encoding)
    : LineReader(name_of_file(path), file_bytes(path, name_of_file(path)), encoding) {}

LineReader::LineReader(std::string name, std::unique_ptr<ByteStream> bytes, const std::string& encoding)
    : name_(std::move(name)), text_(unpacked(std::move(bytes), name_), encoding) {
  constexpr int kWantedLines = 8;
  refill();
  const auto has_enough_lines = [&] {
    std::size_t at = 0;
    for (int i = 0; i < kWantedLines && at != std::string::npos; ++i) at = buffer_.find('\n', at + 1);
    return at != std::string::npos;
  };
  while (refill() && buffer_.size() < 4 * kLongestLine && !has_enough_lines()) {
  }
  if (text_.starts_with_hole()) count_hole();
  if (buffer_.starts_with("SQLite format 3"))
    throw Error(name_ + ": a recording cannot be read compressed, or from a pipe", "give the path of its file");
  if (buffer_.starts_with("PK\x03\x04"))
    throw Error(name_ + ": this is a zip archive or a spreadsheet, not text", "unpack it, or save it as CSV");
  if (looks_binary(buffer_))
    throw Error(name_ + ", line 1: this is binary data, not text",
                "give a log as text, gzip or zstd, or a recording made by truewatt run");
  if (trim(buffer_).empty() && ended_)
    throw Error(name_ + ", line 1: the file is empty",
                "check that the program that writes it ran and flushed its output");
  if (!contains(buffer_, "\n") && contains(buffer_, "\r")) {
    ending_ = '\r';
    std::ranges::replace(buffer_, '\r', '\n');
  }
}

bool LineReader::refill() {
  buffer_.erase(0, std::exchange(at_, 0));
  return read_into(buffer_, buffer_.size());
}

bool LineReader::read_into(std::string& text, std::size_t start) {
  if (ended_) text.resize(start);
  ended_ = ended_ || !text_.append_to(text, start);
  if (ending_ != '\n') std::ranges::replace(text, ending_, '\n');
  return !ended_;
}

std::optional<std::string_view> LineReader::next() {
  auto line = next_whatever();
  // What stands before a hole has lost its end, and what follows may have lost its start.
  for (; line && has_hole(*line); line = next_whatever()) count_hole();
  return line;
}

void LineReader::count_hole() {
  if (holes_++ == 0) first_hole_ = number_;
}

void LineReader::replace_text(std::string text, std::size_t added_lines) {
  LineReader other(name_, memory_bytes(std::move(text)));
  other.added_lines_ = added_lines;
  other.holes_ = holes_;
  other.first_hole_ = first_hole_ + added_lines;
  other.was_cut_ = was_cut();
  *this = std::move(other);
}

std::optional<std::string_view> LineReader::next_whatever() {
  std::size_t end = buffer_.find('\n', at_);
  while (end == std::string::npos && buffer_.size() - at_ <= kLongestLine && refill()) end = buffer_.find('\n');
  if (end == std::string::npos && at_ == buffer_.size()) return std::nullopt;
  ++number_;
  unterminated_ = end == std::string::npos;
  std::string_view line = std::string_view(buffer_).substr(at_, end - at_);
  if (line.size() > kLongestLine)
    throw Error(place() + ": the line is longer than the limit of 1 MiB",
                "check that this is a log with a row per line");
  at_ = unterminated_ ? buffer_.size() : end + 1;
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::optional<std::string_view> LineReader::next_piece() {
  while (at_ == buffer_.size()) {
    if (!refill()) return std::nullopt;
  }
  const std::size_t end = std::min(buffer_.find('\n', at_), buffer_.size() - 1) + 1;
  const std::string_view piece = std::string_view(buffer_).substr(at_, end - at_);
  number_ += unterminated_ ? 0 : 1;
  unterminated_ = !piece.ends_with('\n');
  at_ = end;
  return piece;
}

std::string LineReader::rest() {
  std::string text;
  while (const auto piece = next_piece()) text += *piece;
  return text;
}

bool LineReader::next_block(std::string& block) {
  const std::size_t kept = buffer_.size() - at_;
  block.replace(0, kept, buffer_, std::exchange(at_, 0));
  read_into(block, kept);
  const std::size_t end = block.rfind('\n') + 1;
  buffer_.assign(block, end);
  block.resize(end);
  return end > 0;
}

std::string LineReader::place_of(std::size_t line) const {
  return fmt::format("{}, line {}", name_, std::max(line, added_lines_ + 1) - added_lines_);
}

}  // namespace truewatt
