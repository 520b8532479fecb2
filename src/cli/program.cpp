// The only file that knows the argument parser, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "analysis/input/input.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"

namespace truewatt {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  if (option.shape.empty() && !option.is_positional())
    return app.add_flag_callback(
        option.flags, [&] { option.take(""); }, option.help);
  if (!option.repeats) return app.add_option_function<std::string>(option.flags, option.take, option.help);
  const auto take_each = [&](const Words& words) { std::ranges::for_each(words, option.take); };
  return app.add_option_function<Words>(option.flags, take_each, option.help)->allow_extra_args(option.is_positional());
}

void declare(CLI::App& program, const Command& command) {
  CLI::App& app = *program.add_subcommand(command.name, command.summary);
  for (const Option& option : command.options.all)
    declare(app, option)->type_name(option.shape)->required(option.required);
  for (const Option& option : command.options.all) {
    if (!option.needs.empty()) app.get_option(option.name())->needs(option.needs);
    if (!option.excludes.empty()) app.get_option(option.name())->excludes(option.excludes);
  }
  if (command.tail == Command::Tail::kAnywhere) app.allow_extras()->prefix_command();
}

int dispatch(Words words) {
  const auto commands = all_commands();
  const auto chosen =
      std::ranges::find_if(commands, [&](auto& command) { return !words.empty() && command->name == words.front(); });
  // What follows "--" is the user's command, which the parser must not touch.
  const bool has_tail = chosen != commands.end() && (*chosen)->tail != Command::Tail::kNone;
  const auto dashes = has_tail ? std::ranges::find(words, "--") : words.end();
  Words tail(dashes, words.end());
  words.erase(dashes, words.end());

  CLI::App app(std::string(kProgramSummary) + ".", "truewatt");
  app.set_version_flag("--version", "truewatt " TRUEWATT_VERSION);
  app.footer("Presets: " + preset_names());
  for (const auto& command : commands) {
    if (chosen == commands.end() || command == *chosen) declare(app, *command);
  }
  app.require_subcommand(0, 1);
  const std::string see_help = "see truewatt " + (chosen == commands.end() ? "" : (*chosen)->name + " ") + "--help";
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()), see_help);
  }
  if (chosen == commands.end()) {
    print(stderr, app.help());
    return kWrongUsage;
  }
  const Words early = app.get_subcommands().front()->remaining();
  if (!early.empty() && early.front().starts_with('-'))
    throw UsageError("unknown option " + quote(early.front()), see_help + "; the command goes after --");
  if (early.empty() && !tail.empty()) tail.erase(tail.begin());
  tail.insert(tail.begin(), early.begin(), early.end());
  try {
    return (*chosen)->act(tail);
  } catch (const std::bad_alloc&) {
    throw out_of_memory((*chosen)->options.files_read);
  }
}

}  // namespace

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {run_command,   record_command,  analyze_command, bench_command,  compare_command, runs_command,
        limit_command, restore_command, sweep_command,   tune_command,   sensors_command, top_command,
        serve_command, proxy_command,   report_command,  export_command, nodes_command,   characterize_command,
        load_command,  mark_command,    manual_command,  plot_command,   demo_command}) {
    commands.push_back(make());
  }
  return commands;
}

int run_program(int argc, char** argv) {
  const bool is_run = argc > 1 && std::ranges::count(std::array{"run", "limit", "tune"}, std::string_view(argv[1])) > 0;
  try {
    return dispatch({argv + std::min(argc, 1), argv + argc});
  } catch (const UsageError& error) {
    print_error(error);
    return is_run ? kRunFailure : kWrongUsage;
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::exception& error) {
    print_error({printable(error.what()),
                 "if memory or disk space did not run out, this is a fault in truewatt; please report it"});
  }
  return is_run ? kRunFailure : kFailure;
}

}  // namespace truewatt
