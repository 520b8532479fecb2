#pragma once

#include <bitset>
#include <string>

#include "core/base/json_text.hpp"

namespace truewatt {

/// Reads JSON of any size in bounded memory. It keeps the first item of each array, and "x" for each long string.
class JsonSkimmer {
 public:
  void take(std::string_view piece);
  /// What was kept, or a discarded value. It then starts over.
  nlohmann::json finish();

  /// Of all strings so far, but for images and other data URLs.
  double text_bytes = 0;
  double listed_numbers = 0;  ///< as in a prompt that is given as token ids

 private:
  void take_in_string(char c);
  void keep(char c);

  std::string kept_;
  std::string text_;  // the start of the string that is open
  std::size_t text_size_ = 0;
  std::bitset<kDeepestJson> is_array_;
  std::size_t depth_ = 0;
  std::size_t skipped_depth_ = 0;  // of the array whose further items are passed over
  bool in_string_ = false;
  bool is_after_digit_ = false;
  bool is_escaped_ = false;
  bool has_failed_ = false;
};

}  // namespace truewatt
