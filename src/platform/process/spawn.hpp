#pragma once

#include <string>
#include <vector>

#include "platform/process/stop_signals.hpp"

namespace truewatt {

/// Runs a command to its end, with no input and its output hidden. If it fails, throws an Error with its status and
/// last output. On Stopped, it is ended first.
void run_quietly(const std::vector<std::string>& command, const StopSignals& signals);

/// Runs the shell line given as `option`, with its output on standard error. What it starts in the background lives on.
void run_shell_line(const std::string& line, const std::string& option, const StopSignals& signals);

}  // namespace truewatt
