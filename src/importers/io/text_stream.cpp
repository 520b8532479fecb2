#include "importers/io/text_stream.hpp"

#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <span>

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

bool is_ascii(std::string_view bytes) {
  unsigned char all = 0;
  for (const char c : bytes) all |= static_cast<unsigned char>(c);
  return all < 0x80;
}

}  // namespace

TextStream::TextStream(std::unique_ptr<ByteStream> bytes, const std::string& encoding)
    : bytes_(std::move(bytes)), is_detected_(encoding.empty()) {
  if (!is_detected_) converter_ = converter_from(encoding);
}

bool TextStream::append_to(std::string& text) {
  const std::size_t start = text.size();
  text.resize(start + kPiece);
  text.resize(start + bytes_->read(std::span(text).subspan(start)));
  const std::string_view piece = std::string_view(text).substr(start);
  if (piece.empty()) return false;
  // ASCII tells the detector nothing, and is UTF-8 already. UTF-16 has zeros from its start.
  UErrorCode status = U_ZERO_ERROR;
  const bool is_plain = converter_.isNull() ? piece.substr(0, 2).find('\0') == std::string_view::npos
                                            : is_detected_ && ucnv_getMinCharSize(converter_.getAlias()) == 1 &&
                                                  ucnv_toUCountPending(converter_.getAlias(), &status) == 0;
  if (is_plain && is_ascii(piece)) return true;
  if (converter_.isNull()) converter_ = converter_from(encoding_of(piece));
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
