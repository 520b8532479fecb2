#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/results/past_run.hpp"

namespace truewatt {

/// A file of the history: a row for each of its runs, and then each one's result. docs/history.md has the format.
class RunFile {
 public:
  /// Nothing if the file is gone.
  static std::optional<RunFile> open(const std::filesystem::path& path);
  /// The file takes its name only once it is whole. Throws std::system_error.
  static void write(const std::filesystem::path& path, const std::vector<PastRun>& runs,
                    const std::vector<std::string>& results);

  /// Both are empty if the file is damaged, or of a later version.
  [[nodiscard]] std::vector<PastRun> runs() const;
  [[nodiscard]] std::vector<std::string> results() const;

 private:
  std::string bytes_;
};

}  // namespace truewatt
