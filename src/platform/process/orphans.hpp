#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "core/data/warning.hpp"

namespace truewatt {

/// The processes that a command leaves behind. From its creation on, they become children of this process.
class Orphans {
 public:
  Orphans();

  /// Their names, once those that are only tidying up have had a moment to end.
  [[nodiscard]] std::string names_of_living() const;
  /// Frees those that have ended.
  void reap() const;

 private:
  [[nodiscard]] std::vector<pid_t> living() const;

  std::vector<pid_t> own_children_;
};

/// For the names of `Orphans`, if there are any.
std::optional<Warning> left_running(const std::string& names);

}  // namespace truewatt
