#include "core/base/text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <cctype>
#include <cmath>

namespace truewatt {
namespace {

/// The length of the printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead == 0xC2 && byte(1) < 0xA0) return 0;  // the C1 controls
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (true) {
    const std::size_t at = text.find(separator);
    parts.emplace_back(trim(text.substr(0, at)));
    if (at == std::string_view::npos) return parts;
    text.remove_prefix(at + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::string shell_word(std::string_view text) {
  const auto is_safe = [](unsigned char c) { return std::isalnum(c) != 0 || contains("_-.,:/", std::string(1, c)); };
  if (!text.empty() && std::ranges::all_of(text, is_safe)) return std::string(text);
  std::string word = "'";
  for (const char c : printable(text)) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

std::optional<NumberAndRest> leading_number(std::string_view text, char decimal_mark) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = fast_float::from_chars_advanced(
      text.data(), end, number, fast_float::parse_options{fast_float::chars_format::general, decimal_mark});
  if (parsed.ec != std::errc{} || !std::isfinite(number)) return std::nullopt;
  return NumberAndRest{number, trim({parsed.ptr, static_cast<std::size_t>(end - parsed.ptr)})};
}

std::optional<double> parse_number(std::string_view text) {
  const auto parsed = leading_number(text);
  return parsed && parsed->rest.empty() ? std::optional(parsed->number) : std::nullopt;
}

std::string as_utf8(std::string_view text) {
  std::string without_controls(text);
  std::ranges::replace_if(
      without_controls, [](unsigned char c) { return c < ' '; }, ' ');
  return printable(without_controls) == without_controls ? std::string(text) : printable(text);
}

std::string shortened(std::string_view text, std::size_t longest) {
  if (text.size() <= longest) return printable(text);
  while (longest > 0 && (static_cast<unsigned char>(text[longest]) & 0xC0U) == 0x80) --longest;
  return printable(text.substr(0, longest)) + "...";
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size())))
    words.emplace_back(text.substr(0, std::max<std::size_t>(text.find_first_of(" \t\r\n"), 1)));
  return words;
}

}  // namespace truewatt
