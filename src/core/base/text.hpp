#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truewatt {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
/// The trimmed parts between separators.
std::vector<std::string> split(std::string_view text, char separator);
/// The parts between runs of blanks.
std::vector<std::string> words_of(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Replaces control characters and broken UTF-8 with escapes, so that users' text cannot steer a terminal.
std::string printable(std::string_view text);
/// As it is if it is UTF-8, and else printable.
std::string as_utf8(std::string_view text);
/// Printable, and cut after this many bytes.
std::string shortened(std::string_view text, std::size_t longest);
/// Users' text for a message: in quotes, printable and cut to a readable length.
std::string quote(std::string_view text);

/// As one word of a command that users can paste into a shell.
std::string shell_word(std::string_view text);

/// A finite number and whatever follows it, such as a unit.
struct NumberAndRest {
  double number = 0;
  std::string_view rest;
};
std::optional<NumberAndRest> leading_number(std::string_view text, char decimal_mark = '.');
std::optional<double> parse_number(std::string_view text);

}  // namespace truewatt
