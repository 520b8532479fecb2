#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "platform/descriptor.hpp"

namespace truewatt {

/// A file that is written beside its target and takes that name in one step, so that a failure leaves the earlier file
/// whole. It inherits that file's owner and permissions. All of it throws std::system_error.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path target);
  ~DraftFile();
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  [[nodiscard]] std::ostream& out() { return out_; }
  /// Ends the writing. Returns a path by which the draft can be read.
  std::string close();
  void replace_target();
  /// Leaves the target alone, and returns the name that it took instead, such as "result-2.json".
  std::filesystem::path take_free_name();

 private:
  void give_name();

  std::filesystem::path target_;
  std::string name_;           // empty while it has none, so that a killed process leaves nothing
  bool is_elsewhere_ = false;  // the target can be written, but its folder cannot
  Descriptor file_;
  std::ofstream out_;
};

/// A folder beside a target, for an output of several files. What is left in it is removed.
class DraftFolder {
 public:
  explicit DraftFolder(const std::filesystem::path& target);
  ~DraftFolder();
  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A hidden name in the target's folder that nothing else will choose.
std::filesystem::path draft_name_beside(const std::filesystem::path& target);

}  // namespace truewatt
