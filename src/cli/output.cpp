#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/text.hpp"
#include "sensors/host.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

[[noreturn]] void cannot_write(const std::string& path, int error) {
  throw Error(
      fmt::format("cannot write {}: {}", path == "-" ? "to standard output" : printable(path), std::strerror(error)),
      "check the folder, its permissions and the free space");
}

}  // namespace

Style style_for(std::FILE* stream) {
  return {::isatty(::fileno(stream)) == 1 && environment("NO_COLOR").value_or("").empty() &&
          environment("TERM") != "dumb"};
}

void print(std::FILE* stream, const std::string& text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && stream == stdout) cannot_write("-", errno);
}

void print_error(const Error& error) {
  const Style style = style_for(stderr);
  print(stderr, fmt::format("{} {}\n", style.paint("1;31", "truewatt:"), error.what()));
  if (!error.remedy().empty()) print(stderr, fmt::format("{} {}\n", style.bold("to fix:"), error.remedy()));
}

void print_progress(const std::string& text) { print(stderr, style_for(stderr).dim("truewatt: " + text) + "\n"); }

void check_output(const std::string& path, const std::vector<std::string>& others) {
  namespace fs = std::filesystem;
  if (path.empty() || path == "-") return;
  std::error_code ignored;
  const auto resolved = [&](const std::string& name) {
    return fs::weakly_canonical(fs::absolute(name, ignored), ignored);
  };
  for (const std::string& other : others) {
    if (!other.empty() &&
        (fs::equivalent(path, other, ignored) || (!resolved(path).empty() && resolved(path) == resolved(other)))) {
      throw UsageError(printable(path) + " is given twice, and would be overwritten",
                       "choose another name for the output");
    }
  }
  if (looks_like_recording(path))
    throw UsageError(printable(path) + " is a recording, and would be overwritten",
                     "choose another name for the output");
  if (fs::is_directory(path, ignored)) cannot_write(path, EISDIR);
  const fs::path target = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path, ignored).parent_path();
  if (::access(target.c_str(), W_OK) != 0) cannot_write(path, errno);
}

void write_output(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (path.empty()) return;
  std::ofstream file;
  if (path != "-") file.open(path);
  std::ostream& out = path == "-" ? std::cout : file;
  if (out) write(out);
  if (!out.flush()) cannot_write(path, errno);
}

}  // namespace truewatt
