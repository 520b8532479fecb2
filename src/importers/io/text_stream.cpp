#include "importers/io/text_stream.hpp"
#include <algorithm>
#include <utility>

namespace truewatt {
namespace {

constexpr std::size_t kPiece = std::size_t{1} << 18U;

void append_utf8(std::string& out, unsigned code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

bool is_ascii(std::string_view bytes) {
  unsigned char all = 0;
  for (const char c : bytes) all |= static_cast<unsigned char>(c);
  return all < 0x80;
}

/// Windows-1252 is Latin-1 but for these.
unsigned from_windows(unsigned char byte) {
  constexpr std::u16string_view kFrom0x80 = u"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  return byte >= 0x80 && byte < 0xA0 ? kFrom0x80[byte - 0x80U] : byte;
}

}  // namespace

TextStream::Encoding TextStream::encoding_of(std::string_view start) {
  const bool wide = start.size() >= 4;
  if (start.starts_with("\xff\xfe") || (wide && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0))
    return Encoding::kUtf16Little;
  if (start.starts_with("\xfe\xff") || (wide && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0))
    return Encoding::kUtf16Big;
  return Encoding::kBytes;
}

bool TextStream::append_to(std::string& text) {
  const std::size_t start = text.size();
  text += std::exchange(held_, {});
  const std::size_t at = text.size();
  text.resize(at + kPiece);
  text.resize(at + bytes_->read(std::span(text).subspan(at)));
  const std::string_view piece = std::string_view(text).substr(start);
  if (piece.empty()) return false;
  if (encoding_ == Encoding::kUnknown) encoding_ = encoding_of(piece);
  if (encoding_ == Encoding::kBytes && is_ascii(piece)) return true;
  const std::string bytes(piece);
  const bool is_last = text.size() < at + kPiece;
  text.resize(start);
  encoding_ == Encoding::kBytes ? append_bytes(bytes, is_last, text) : append_utf16(bytes, text);
  return true;
}

void TextStream::append_bytes(std::string_view bytes, bool is_last, std::string& text) {
  while (!bytes.empty()) {
    const auto lead = static_cast<unsigned char>(bytes.front());
    const std::size_t length = lead < 0xC2 || lead > 0xF4 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (length > bytes.size() && !is_last) {
      held_ = bytes;
      return;
    }
    const std::string_view one = bytes.substr(0, length);
    const bool is_utf8 = length > 1 && one.size() == length &&
                         std::ranges::all_of(one.substr(1), [](unsigned char c) { return (c & 0xC0U) == 0x80; });
    if (!is_utf8) append_utf8(text, from_windows(lead));
    if (is_utf8 && one != "\ufeff") text += one;
    bytes.remove_prefix(is_utf8 ? length : 1);
  }
}

void TextStream::append_utf16(std::string_view bytes, std::string& text) {
  const std::size_t high = encoding_ == Encoding::kUtf16Little ? 1 : 0;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const unsigned unit =
        static_cast<unsigned char>(bytes[i + high]) * 256U + static_cast<unsigned char>(bytes[i + 1 - high]);
    if (unit >= 0xD800 && unit < 0xDC00) {
      high_surrogate_ = unit - 0xD800;
    } else if (unit >= 0xDC00 && unit < 0xE000) {
      append_utf8(text, 0x10000 + (high_surrogate_ << 10U) + (unit - 0xDC00));
    } else if (unit != 0xFEFF) {
      append_utf8(text, unit);
    }
  }
}

}  // namespace truewatt
