#pragma once

#include <memory>

#include "marks/layout.hpp"
#include "record/marks/mark_server.hpp"

namespace truewatt {

/// The memory that measured programs write their marks to. It is as large as this process's limits allow.
class MarkMemory {
 public:
  MarkMemory();
  ~MarkMemory();
  MarkMemory(const MarkMemory&) = delete;
  MarkMemory& operator=(const MarkMemory&) = delete;

  /// Null if those limits allow no such memory.
  [[nodiscard]] const marks::Memory* get() const { return memory_.header != nullptr ? &memory_ : nullptr; }
  /// Puts the ways to it in this process's environment, for the commands that are forked from now on.
  void offer_to_children();
  /// Starts a thread for the commands that have to ask for it. Call it before they run.
  void serve_children();

 private:
  Descriptor file_;
  marks::Memory memory_;
  std::unique_ptr<MarkServer> server_;
};

}  // namespace truewatt
