#pragma once

#include <cstdio>
#include <deque>
#include <string>
#include <vector>

#include "cli/output_file.hpp"
#include "core/base/option.hpp"
#include "report/text/terminal.hpp"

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
  std::vector<std::string_view> examples;

 protected:
  struct Delivery {
    const OutputFile* to;
    OutputFile::Write content;
  };

  /// An output without kinds is one that the command checks and writes itself.
  OutputFile& bind_output(std::string flags, std::string shape, std::string help, std::vector<OutputKind> kinds);
  void bind_json(std::vector<OutputKind> kinds, std::string help = "Write the result as JSON; - is standard output");
  /// A command that records has this option already, and hands its value to `check_outputs`.
  void bind_force();
  void bind_verbose();
  /// For a summary that goes to this stream.
  [[nodiscard]] Style style(std::FILE* stream) const;
  /// Throws an Error now, before any work, if an output cannot be written or would destroy a file.
  void check_outputs(const std::string& recording = "", bool force = false);
  /// Writes all that it can, and then throws the first Error. An output to standard output replaces a summary there.
  static void deliver(std::vector<Delivery> deliveries, const std::string& summary, std::FILE* summary_to = stdout);

  OutputFile* json_output = nullptr;  ///< once it is bound

 private:
  std::deque<OutputFile> outputs_;
  bool force_ = false;
  bool verbose_ = false;
};

}  // namespace truewatt
