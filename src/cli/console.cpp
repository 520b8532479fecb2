#include "cli/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cli/status_line.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {

Style style_for(std::FILE* stream) {
  return {::isatty(::fileno(stream)) == 1 && environment("NO_COLOR").value_or("").empty() &&
          environment("TERM") != "dumb"};
}

std::string masked_shell_line(const std::vector<std::string>& command) {
  std::vector<std::string> words = mask_secrets(command);
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

void print(std::FILE* stream, const std::string& text) {
  end_status();
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && stream == stdout)
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)), "check where it goes");
}

void print_error(const Error& error) {
  const Style style = style_for(stderr);
  print(stderr, fmt::format("{} {}\n", style.paint("1;31", "truewatt:"), error.what()));
  if (!error.remedy().empty()) print(stderr, fmt::format("{} {}\n", style.bold("to fix:"), error.remedy()));
}

void print_progress(const std::string& text) { print(stderr, style_for(stderr).dim("truewatt: " + text) + "\n"); }

void print_step(const std::string& text) {
  if (text.empty()) return end_status();
  if (!show_status(text)) print_progress(text);
}

}  // namespace truewatt
