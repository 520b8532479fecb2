#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "core/base/error.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Colour only on a terminal, and not against NO_COLOR.
Style style_for(std::FILE* stream);
/// A command as users can paste it into a shell, with its secrets masked.
std::string masked_shell_line(const std::vector<std::string>& command);
void print(std::FILE* stream, const std::string& text);
void print_error(const Error& error);
/// A line on standard error about what is going on.
void print_progress(const std::string& text);
/// The same for one step of many. On a terminal, each takes the place of the last; an empty one clears it.
void print_step(const std::string& text);

}  // namespace truewatt
