#pragma once

#include <memory>
#include <string>
#include "importers/io/byte_stream.hpp"

namespace truewatt {

/// Turns UTF-8, UTF-16 or Windows' 8-bit text into UTF-8.
class TextStream {
 public:
  explicit TextStream(std::unique_ptr<ByteStream> bytes) : bytes_(std::move(bytes)) {}
  /// Appends the next piece. False at the end.
  bool append_to(std::string& text);
  [[nodiscard]] bool was_cut() const { return bytes_->was_cut(); }

 private:
  enum class Encoding { kUnknown, kBytes, kUtf16Little, kUtf16Big };
  static Encoding encoding_of(std::string_view start);
  void append_utf16(std::string_view bytes, std::string& text);
  void append_bytes(std::string_view bytes, bool is_last, std::string& text);

  std::unique_ptr<ByteStream> bytes_;
  Encoding encoding_ = Encoding::kUnknown;
  std::string held_;  // the start of a character that the piece cut in two
  unsigned high_surrogate_ = 0;
};

}  // namespace truewatt
