#include "logs/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kChunk = std::size_t{1} << 18U;

void append_utf8(std::string& out, unsigned code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

bool looks_binary(std::string_view start) {
  start = start.substr(0, 1024);
  const auto odd = std::ranges::count_if(start, [](unsigned char c) { return c < 9 || (c > 13 && c < 32 && c != 27); });
  return static_cast<std::size_t>(odd) * 50 > start.size();
}

}  // namespace

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : printable(path)),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"),
            path == "-" ? [](std::FILE*) { return 0; } : std::fclose) {
  if (!file_) {
    throw Error(fmt::format("cannot open {}: {}", name_, std::strerror(errno)), "check the path and its permissions");
  }
  refill();
  if (buffer_.starts_with("\x1f\x8b") || buffer_.starts_with("\x28\xb5\x2f\xfd")) {
    throw Error(name_ + ", line 1: the file is compressed", "unpack it into a pipe, and give - as the file");
  }
  if (buffer_.starts_with("SQLite format 3"))
    throw Error(name_ + ": a recording cannot be read from a pipe", "give the path of its file");
  if (looks_binary(buffer_)) {
    throw Error(name_ + ", line 1: this is binary data, not text",
                "give a CSV file, or a recording made by truewatt run");
  }
  if (trim(buffer_).empty() && buffer_.size() < kChunk / 2) {
    throw Error(name_ + ", line 1: the file is empty",
                "check that the program that writes it ran and flushed its output");
  }
  if (!contains(buffer_, "\n") && contains(buffer_, "\r")) ending_ = '\r';
}

void LineReader::choose_encoding(std::string& start) {
  const bool wide = start.size() >= 4;
  encoding_ = Encoding::kBytes;
  if (start.starts_with("\xff\xfe") || (wide && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0)) {
    encoding_ = Encoding::kUtf16Little;
  } else if (start.starts_with("\xfe\xff") ||
             (wide && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0)) {
    encoding_ = Encoding::kUtf16Big;
  } else if (start.starts_with("\xef\xbb\xbf")) {
    start.erase(0, 3);
  }
}

void LineReader::append_utf16(std::string_view bytes) {
  const std::size_t high = encoding_ == Encoding::kUtf16Little ? 1 : 0;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const unsigned unit =
        static_cast<unsigned char>(bytes[i + high]) * 256U + static_cast<unsigned char>(bytes[i + 1 - high]);
    if (unit >= 0xD800 && unit < 0xDC00) {
      high_surrogate_ = unit - 0xD800;
    } else if (unit >= 0xDC00 && unit < 0xE000) {
      append_utf8(buffer_, 0x10000 + (high_surrogate_ << 10U) + (unit - 0xDC00));
    } else if (unit != 0xFEFF) {
      append_utf8(buffer_, unit);
    }
  }
}

bool LineReader::refill() {
  buffer_.erase(0, std::exchange(at_, 0));
  std::string bytes(kChunk, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file_.get()));
  if (std::ferror(file_.get()) != 0) {
    throw Error(fmt::format("cannot read {}: {}", name_, std::strerror(errno)), "give the path of a readable file");
  }
  if (bytes.empty()) return false;
  if (encoding_ == Encoding::kUnknown) choose_encoding(bytes);
  if (encoding_ == Encoding::kBytes) {
    buffer_ += bytes;
  } else {
    append_utf16(bytes);
  }
  return true;
}

std::optional<std::string_view> LineReader::next() {
  std::size_t end = buffer_.find(ending_, at_);
  while (end == std::string::npos && buffer_.size() - at_ <= kLongestLine && refill()) end = buffer_.find(ending_);
  if (end == std::string::npos && at_ == buffer_.size()) return std::nullopt;
  ++number_;
  unterminated_ = end == std::string::npos;
  std::string_view line = std::string_view(buffer_).substr(at_, end - at_);
  if (line.size() > kLongestLine) {
    throw Error(place() + ": the line is longer than the limit of 1 MiB",
                "check that this is a CSV file with a row per line");
  }
  at_ = unterminated_ ? buffer_.size() : end + 1;
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string LineReader::place() const { return fmt::format("{}, line {}", name_, std::max<std::size_t>(number_, 1)); }

}  // namespace truewatt
