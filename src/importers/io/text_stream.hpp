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
  /// It replaces what stands from `start` on, whose room then need not be cleared.
  bool append_to(std::string& text, std::size_t start);
  [[nodiscard]] bool was_cut() const { return bytes_->was_cut(); }

  /// Zeros that are left out. Each later run of them leaves a few.
  [[nodiscard]] bool starts_with_hole() const { return starts_with_hole_; }

 private:
  std::unique_ptr<ByteStream> bytes_;
  bool is_detected_;
  bool is_at_start_ = true;
  bool starts_with_hole_ = false;
  icu::LocalUConverterPointer converter_;
};

}  // namespace truewatt
