#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/option.hpp"

namespace truewatt {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
/// `run` keeps the low statuses for its command.
constexpr int kRunFailure = 125;

using Words = std::vector<std::string>;

/// One of truewatt's commands. Its constructor binds its options to its own members.
class Command {
 public:
  /// Whether a command of the user's follows, and whether it may start without "--", as in "truewatt run make".
  enum class Tail { kNone, kAfterDashes, kAnywhere };

  Command(std::string its_name, std::string its_summary, Tail its_tail = Tail::kNone)
      : name(std::move(its_name)), summary(std::move(its_summary)), tail(its_tail) {}
  virtual ~Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  /// Returns the exit status.
  virtual int act(const Words& tail_words) = 0;

  std::string name;
  std::string summary;
  Tail tail;
  Options options;

 protected:
  void bind_json(std::string& path) {
    options.text("--json", "FILE", "Write the result as JSON; - is standard output", path);
  }
};

std::unique_ptr<Command> run_command();
std::unique_ptr<Command> analyze_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> limit_command();
std::unique_ptr<Command> restore_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> top_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> sensors_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> nodes_command();
std::unique_ptr<Command> characterize_command();
std::unique_ptr<Command> load_command();
std::unique_ptr<Command> mark_command();
std::unique_ptr<Command> manual_command();

constexpr const char* kProgramSummary = "How much energy GPU and CPU work really used, and how sure that figure is";
std::vector<std::unique_ptr<Command>> all_commands();

/// Parses the command line, runs the command and reports its errors. Returns the exit status.
int run_program(int argc, char** argv);

}  // namespace truewatt
