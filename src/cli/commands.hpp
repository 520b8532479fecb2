#pragma once

#include <memory>
#include <vector>

#include "cli/command.hpp"

namespace truewatt {

std::unique_ptr<Command> run_command();
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> proxy_command();
std::unique_ptr<Command> analyze_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> runs_command();
std::unique_ptr<Command> limit_command();
std::unique_ptr<Command> restore_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> top_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> sensors_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> plot_command();
std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> nodes_command();
std::unique_ptr<Command> characterize_command();
std::unique_ptr<Command> load_command();
std::unique_ptr<Command> mark_command();
std::unique_ptr<Command> manual_command();
std::unique_ptr<Command> explain_command();

constexpr const char* kProgramSummary = "How much energy GPU and CPU work really used, and how sure that figure is";
std::vector<std::unique_ptr<Command>> all_commands();

/// Parses the command line, runs the command and reports its errors. Returns the exit status.
int run_program(int argc, char** argv);

}  // namespace truewatt
