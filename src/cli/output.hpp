#pragma once

#include <cstdio>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "report/terminal.hpp"

namespace truewatt {

/// Colour only on a terminal, and not against NO_COLOR.
Style style_for(std::FILE* stream);
void print(std::FILE* stream, const std::string& text);
void print_error(const Error& error);
/// A line on standard error about what is going on.
void print_progress(const std::string& text);

/// Throws an Error now, before any work, if `path` cannot be written or is one of the other files in use.
void check_output(const std::string& path, const std::vector<std::string>& others);
/// "-" is standard output, and an empty path is nowhere. Throws an Error.
void write_output(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace truewatt
