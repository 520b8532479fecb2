#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace truewatt {

struct CatalogEntry {
  std::unique_ptr<Command> (*make)();
  std::vector<std::string_view> examples;
};

/// Commands that serve one kind of task.
struct CommandGroup {
  std::string_view task;
  std::vector<CatalogEntry> entries;
};

const std::vector<CommandGroup>& catalog();

}  // namespace truewatt
