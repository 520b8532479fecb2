#pragma once

#include <string>
#include <vector>

#include "platform/descriptor.hpp"

namespace truewatt {

/// Where readings can wait, the best first.
std::vector<std::string> scratch_folders();

/// A private file for a recording that has no place of its own. It is removed with this object. While that lives the
/// file is locked, which tells it from one that a killed process has left.
class ScratchFile {
 public:
  /// Throws an Error.
  explicit ScratchFile(const std::string& folder);
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  enum class Keep { kAsIfKilled, kForGood };
  /// Lets it outlast this object. Returns its new name; empty if the file is gone.
  std::string preserve(Keep how_long);

 private:
  std::string path_;
  Descriptor lock_;
};

struct KilledRun {
  std::string path;
  bool is_new = false;  ///< no earlier call has found it
};

constexpr std::size_t kKilledRunsKept = 10;

/// This user's scratch files that killed processes have left, the latest first. Beyond `kKilledRunsKept`, and where a
/// command never started, they are removed.
std::vector<KilledRun> collect_killed_runs();

}  // namespace truewatt
