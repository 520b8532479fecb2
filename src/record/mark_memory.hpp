#pragma once

#include <string>

#include "marks/layout.hpp"
#include "sensors/host.hpp"

namespace truewatt {

/// The memory that measured programs write their marks to.
class MarkMemory {
 public:
  MarkMemory();
  ~MarkMemory();
  MarkMemory(const MarkMemory&) = delete;
  MarkMemory& operator=(const MarkMemory&) = delete;

  /// Null if the limits of this process allow no such memory.
  [[nodiscard]] marks::Memory* get() const { return memory_; }
  /// Puts its path in this process's environment, for the commands that are started from now on.
  void offer_to_children() const;

 private:
  [[nodiscard]] pid_t keeper() const;

  Descriptor file_;
  mutable Descriptor to_keeper_;
  marks::Memory* memory_ = nullptr;
};

}  // namespace truewatt
