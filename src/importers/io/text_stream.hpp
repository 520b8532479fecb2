#pragma once

#include <unicode/ucnv.h>

#include <memory>
#include <string>

#include "importers/io/byte_stream.hpp"

namespace truewatt {

/// Turns text into UTF-8, with ICU.
class TextStream {
 public:
  /// Without an `encoding`, ICU's detector chooses. Throws a UsageError for one that it does not know.
  TextStream(std::unique_ptr<ByteStream> bytes, const std::string& encoding);
  /// Appends the next piece. False at the end.
  bool append_to(std::string& text);
  [[nodiscard]] bool was_cut() const { return bytes_->was_cut(); }

 private:
  std::unique_ptr<ByteStream> bytes_;
  bool is_detected_;
  icu::LocalUConverterPointer converter_;
};

}  // namespace truewatt
