#pragma once

#include <string>

#include "cli/command.hpp"

namespace truewatt {

std::string program_help(const Style& style);
std::string command_help(const Command& command, const Style& style);
/// Such as "truewatt run [OPTIONS] -- CMD...".
std::string usage_of(const Command& command);

}  // namespace truewatt
