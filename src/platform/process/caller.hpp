#pragma once

#include <sys/types.h>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace truewatt {

/// The user who called sudo. All is looked up beforehand, since little may be called between fork and exec.
class Caller {
 public:
  /// Nothing unless this is root under sudo.
  static std::optional<Caller> behind_sudo();
  /// Becomes that user and executes the command. Returns only if that fails, with errno set.
  void execute(char* const* argv) const;
  /// Meanwhile, this thread reaches files only as that user could, and those that it makes are theirs.
  void with_their_file_rights(const std::function<void()>& work) const;
  /// Empty if it is not known.
  [[nodiscard]] const std::string& home() const { return home_; }

 private:
  std::string home_;
  uid_t user_ = 0;
  gid_t group_ = 0;
  std::vector<gid_t> groups_;
  std::vector<std::string> variables_;
  mutable std::vector<char*> pointers_;
};

}  // namespace truewatt
