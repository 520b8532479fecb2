#include "cli/output_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/draft_file.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string& path, std::error_code why) {
  throw Error(fmt::format("cannot write {}: {}", path == "-" ? "to standard output" : printable(path), why.message()),
              "check the folder, its permissions and the free space");
}

std::error_code last_error() { return {errno, std::generic_category()}; }

/// The regular file, present or not, that the path leads to through its links. Nothing for a pipe, a device or an
/// open descriptor such as /dev/stdout, which cannot be replaced.
std::optional<fs::path> file_behind(fs::path path) {
  const fs::file_status status = fs::status(path);
  if (fs::exists(status) && !fs::is_regular_file(status)) return std::nullopt;
  for (; fs::is_symlink(path); path = path.parent_path() / fs::read_symlink(path)) {
    if (fs::canonical(fs::absolute(path).parent_path()).string().starts_with("/proc/")) return std::nullopt;
  }
  return path;
}

bool holds_other_than(const fs::path& file, const std::vector<OutputKind>& kinds) {
  if (!fs::exists(file) || fs::file_size(file) == 0) return false;
  return std::ranges::count(kinds, kind_of_output(file)) == 0;
}

void write_stream(std::ostream& out, const OutputFile::Write& content) {
  if (out) content(out);
  if (!out.flush()) throw std::system_error(last_error());
}

}  // namespace

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& name) {
    return fs::weakly_canonical(fs::absolute(name, ignored), ignored);
  };
  if (a.empty() || a == "-" || b.empty() || b == "-" || fs::is_other(a, ignored)) return false;
  if (fs::equivalent(a, b, ignored)) return true;
  const fs::path first = resolved(a);
  return !first.empty() && first == resolved(b);
}

void OutputFile::check() const try {
  if (path.empty() || is_standard_output()) return;
  if (fs::is_directory(path)) cannot_write(path, std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(path) && ::access(path.c_str(), W_OK) != 0) cannot_write(path, last_error());
  const std::optional<fs::path> file = file_behind(path);
  if (!file) return;
  if (!force && holds_other_than(*file, kinds)) {
    throw UsageError(fmt::format("{} is {}, and would be overwritten", printable(path),
                                 looks_like_recording(path) ? "a recording"
                                 : kind_of_output(path)     ? "another kind of truewatt's output"
                                                            : "not an earlier output of truewatt"),
                     "choose another name for the output, or replace the file with --force");
  }
  const DraftFile trial(*file);
} catch (const std::system_error& error) {
  cannot_write(path, error.code());
}

void OutputFile::write(const Write& content) const try {
  if (path.empty()) return;
  if (is_standard_output()) return write_stream(std::cout, content);
  const std::optional<fs::path> file = file_behind(path);
  if (!file) {
    std::ofstream stream(path, std::ios::app | std::ios::binary);
    return write_stream(stream, content);
  }
  fs::create_directories(fs::absolute(*file).parent_path());  // the measured command may have removed it
  DraftFile draft(*file);
  write_stream(draft.out(), content);
  const std::optional<OutputKind> kind = kind_of_output(draft.close());
  if (force || !holds_other_than(*file, kind ? std::vector{*kind} : kinds)) return draft.replace_target();
  throw Error(fmt::format("{} holds something else, so the output is in {}", printable(path),
                          printable(draft.take_free_name().string())),
              "choose another name for the output, or replace the file with --force");
} catch (const std::system_error& error) {
  cannot_write(path, error.code());
}

}  // namespace truewatt
