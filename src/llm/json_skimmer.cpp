#include "llm/json_skimmer.hpp"

#include <utility>

namespace truewatt {
namespace {

constexpr std::size_t kLongestKeptText = 256;
constexpr std::size_t kMostKept = 64U << 10U;

}  // namespace

void JsonSkimmer::keep(char c) {
  if (skipped_depth_ == 0 && kept_.size() < kMostKept) kept_ += c;
}

void JsonSkimmer::take_in_string(char c) {
  if (c != '"' || is_escaped_) {
    is_escaped_ = c == '\\' && !is_escaped_;
    if (++text_size_ <= kLongestKeptText) text_ += c;
    return;
  }
  if (!text_.starts_with("data:")) text_bytes += static_cast<double>(text_size_);
  for (const char kept : '"' + (text_size_ > kLongestKeptText ? "x" : text_) + '"') keep(kept);
  in_string_ = false;
  text_.clear();
  text_size_ = 0;
}

void JsonSkimmer::take(std::string_view piece) {
  for (const char c : piece) {
    if (has_failed_) return;
    const bool ends_number =
        std::exchange(is_after_digit_, !in_string_ && c >= '0' && c <= '9') && (c == ',' || c == ']');
    listed_numbers += ends_number && depth_ > 0 && is_array_[depth_ - 1] ? 1 : 0;
    if (in_string_) {
      take_in_string(c);
    } else if (c == '"') {
      in_string_ = true;
    } else if (c == '[' || c == '{') {
      has_failed_ = depth_ == is_array_.size();
      if (!has_failed_) is_array_[depth_++] = c == '[';
      keep(c);
    } else if (c == ']' || c == '}') {
      has_failed_ = depth_ == 0;
      if (depth_-- == skipped_depth_) skipped_depth_ = 0;
      keep(c);
    } else if (c == ',' && skipped_depth_ == 0 && depth_ > 0 && is_array_[depth_ - 1]) {
      skipped_depth_ = depth_;
    } else if (c > ' ') {
      keep(c);
    }
  }
}

nlohmann::json JsonSkimmer::finish() {
  const JsonSkimmer done = std::exchange(*this, {});
  text_bytes = done.text_bytes;
  listed_numbers = done.listed_numbers;
  return parse_json(done.has_failed_ ? "" : done.kept_);
}

}  // namespace truewatt
