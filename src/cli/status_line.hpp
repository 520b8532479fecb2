#pragma once

#include <string>

// One line on a terminal that says what long work is doing. Any other output takes its place.
namespace truewatt {

/// On a terminal, shows this with the time gone by, once the work has lasted a second. Returns whether there is one.
bool show_status(const std::string& text);
/// Takes the line away, until the next `show_status`.
void end_status();

}  // namespace truewatt
