#include "importers/io/text_stream.hpp"

#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kPiece = std::size_t{1} << 18U;

icu::LocalUConverterPointer converter_from(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  if (converter.isNull())
    throw UsageError("there is no encoding " + quote(encoding), "give one such as utf-8, utf-16le or windows-1251");
  return converter;
}

/// ICU tells 8-bit encodings apart by their languages' words, which tables of numbers lack. So only its verdicts on
/// Unicode count.
std::string encoding_of(std::string_view bytes) {
  constexpr int kNoEvidence = 10;  // the confidence that any bytes get as UTF-16
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, static_cast<std::size_t>(count))) {
    std::string name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF") && ucsdet_getConfidence(match, &status) > kNoEvidence) return name;
  }
  return "windows-1252";
}

/// Whether all are ASCII, and none is zero.
bool is_plain_ascii(std::string_view bytes) {
  unsigned char most = 0;
#pragma GCC unroll 4
  for (const char c : bytes) most = std::max(most, static_cast<unsigned char>(c - 1));
  return most < 0x7F;
}

/// A crash leaves runs of zeros, which are longer than those of any encoding. Each is cut by whole characters.
void shorten_holes(std::string& text, std::size_t start) {
  constexpr std::size_t kWidest = 4;
  const std::string hole(2 * kWidest, '\0');
  std::size_t to = std::min(text.find(hole, start), text.size());
  for (std::size_t from = to; from < text.size();) {
    const std::size_t zeros = std::min(text.find_first_not_of('\0', from), text.size()) - from;
    const std::size_t end = std::min(text.find(hole, from + zeros), text.size());
    from += (zeros / kWidest - 1) * kWidest;
    std::memmove(&text[to], &text[from], end - from);
    to += end - from;
    from = end;
  }
  text.resize(to);
}

}  // namespace

TextStream::TextStream(std::unique_ptr<ByteStream> bytes, const std::string& encoding)
    : bytes_(std::move(bytes)), is_detected_(encoding.empty()) {
  if (!is_detected_) converter_ = converter_from(encoding);
}

bool TextStream::append_to(std::string& text, std::size_t start) {
  text.resize(start + kPiece);
  text.resize(start + bytes_->read(std::span(text).subspan(start)));
  if (text.size() == start) return false;
  // ASCII tells the detector nothing, and is UTF-8 already.
  UErrorCode status = U_ZERO_ERROR;
  const bool takes_ascii = converter_.isNull() || ((is_detected_ || ucnv_getType(converter_.getAlias()) == UCNV_UTF8) &&
                                                   ucnv_getMinCharSize(converter_.getAlias()) == 1 &&
                                                   ucnv_toUCountPending(converter_.getAlias(), &status) == 0);
  const bool is_first = std::exchange(is_at_start_, false);
  if (takes_ascii && is_plain_ascii(std::string_view(text).substr(start))) return true;
  shorten_holes(text, start);
  if (is_first && text.compare(start, 4, std::string(4, '\0')) == 0) {
    text.erase(start, text.find_first_not_of('\0', start) - start);
    starts_with_hole_ = true;
    is_at_start_ = text.size() == start;
  }
  const std::string_view piece = std::string_view(text).substr(start);
  if (converter_.isNull()) {
    // UTF-16 has zeros from its start. Any others are a hole.
    std::string sample(piece);
    const bool is_wide =
        is_first && (piece.find('\0') < 4 || piece.starts_with("\xff\xfe") || piece.starts_with("\xfe\xff"));
    if (!is_wide) std::erase(sample, '\0');
    if (is_plain_ascii(sample)) return true;
    converter_ = converter_from(encoding_of(sample));
  }
  std::u16string wide(2 * kPiece, 0);
  char16_t* end = wide.data();
  const char* next = piece.data();
  ucnv_toUnicode(converter_.getAlias(), &end, end + wide.size(), &next, next + piece.size(), nullptr, 0, &status);
  end = std::remove(wide.data(), end, u'\ufeff');  // files that were joined have a byte-order mark each
  text.resize(start);
  icu::UnicodeString(0, wide.data(), static_cast<std::int32_t>(end - wide.data())).toUTF8String(text);
  return true;
}

}  // namespace truewatt
