// The only file that knows the argument parser, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "analysis/input/input.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/help/help.hpp"
#include "cli/status_line.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"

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

void declare(CLI::App& app, const Command& command) {
  for (const Option& option : command.options.all) declare(app, option)->required(option.required);
  for (const Option& option : command.options.all) {
    if (!option.needs.empty()) app.get_option(option.name())->needs(option.needs);
    if (!option.excludes.empty()) app.get_option(option.name())->excludes(option.excludes);
  }
  app.allow_extras()->prefix_command(command.tail == Command::Tail::kAnywhere);
}

std::unique_ptr<Command> command_named(const std::string& name) {
  Words names;
  for (auto& command : all_commands()) {
    if (command->name == name) return std::move(command);
    names.push_back(command->name);
  }
  throw UsageError("there is no command " + quote(name), did_you_mean(name, names) + "see truewatt --help");
}

/// Throws a UsageError for words that the parser has left, unless they start the user's own command.
void refuse_left_over(const Command& command, const Words& left, const std::string& see_help) {
  const bool may_be_tail = command.tail == Command::Tail::kAnywhere;
  if (left.empty() || (may_be_tail && !left.front().starts_with('-'))) return;
  const auto flag =
      std::ranges::find_if(left, [](const std::string& word) { return word.starts_with('-') && word != "--"; });
  if (flag == left.end()) throw UsageError(quote(left.back()) + " was not expected", see_help);
  Words flags{"--help"};
  for (const Option& option : command.options.all) {
    if (!option.is_positional()) flags.push_back(option.name());
  }
  const std::string guess = did_you_mean(flag->substr(0, flag->find('=')), flags);
  throw UsageError("unknown option " + quote(*flag),
                   guess + see_help + (may_be_tail && guess.empty() ? "; the command goes after --" : ""));
}

/// The parser's own words for a missing value name neither what is wanted nor where the last word went.
UsageError refusal_for(const CLI::ParseError& error, const Command& command, const Words& words,
                       const std::string& see_help) {
  const auto option_at = [&](std::size_t from_end) {
    return std::ranges::find_if(command.options.all, [&](const Option& option) {
      return from_end <= words.size() && !option.is_positional() && !option.shape.empty() &&
             std::ranges::count(split(option.flags, ','), words[words.size() - from_end]) > 0;
    });
  };
  if (const auto last = option_at(1); last != command.options.all.end())
    return {words.back() + " needs a value", last->name() + " " + last->shape + ": " + last->help};
  const auto taker = option_at(2);
  if (taker == command.options.all.end() || dynamic_cast<const CLI::RequiredError*>(&error) == nullptr)
    return {printable(error.what()), see_help};
  return {printable(error.what()) + ", and " + quote(words.back()) + " is the value of " + taker->name(),
          taker->name() + " " + taker->shape + ": " + taker->help};
}

int carry_out(Command& command, Words words) {
  // What follows "--" is the user's command, which the parser must not touch.
  const auto dashes = command.tail != Command::Tail::kNone ? std::ranges::find(words, "--") : words.end();
  Words tail(dashes, words.end());
  words.erase(dashes, words.end());

  CLI::App app;
  declare(app, command);
  const std::string see_help = "see truewatt " + command.name + " --help";
  const auto left_over = [&] {
    Words left = app.remaining();
    if (command.tail == Command::Tail::kNone) std::erase(left, "--");
    refuse_left_over(command, left, see_help);
    return left;
  };
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    print(stdout, command_help(command, style_for(stdout)));
    return 0;
  } catch (const CLI::ParseError& error) {
    left_over();  // a mistyped option is the likelier cause
    throw refusal_for(error, command, words, see_help);
  }
  const Words early = left_over();
  if (early.empty() && !tail.empty()) tail.erase(tail.begin());
  tail.insert(tail.begin(), early.begin(), early.end());
  if (command.tail == Command::Tail::kNone &&
      std::ranges::any_of(command.options.all,
                          [](const Option& option) { return option.is_positional() && option.required; }) &&
      !command.options.files_read.empty())
    show_status("reading and analysing " + command.options.files_read.front());
  try {
    return command.act(tail);
  } catch (const std::bad_alloc&) {
    throw out_of_memory(command.options.files_read);
  }
}

int dispatch(const Words& words) {
  const auto starts_with_one_of = [&](const Words& spellings) {
    return std::ranges::count(spellings, words.front()) > 0;
  };
  if (words.empty()) {
    print(stderr, program_help(style_for(stderr)));
    return kWrongUsage;
  }
  if (starts_with_one_of({"--version", "-V", "version"})) {
    print(stdout, "truewatt " TRUEWATT_VERSION "\n");
    return 0;
  }
  if (starts_with_one_of({"--help", "-h", "help"})) {
    const Style style = style_for(stdout);
    print(stdout, words.size() > 1 ? command_help(*command_named(words[1]), style) : program_help(style));
    return 0;
  }
  return carry_out(*command_named(words.front()), {words.begin() + 1, words.end()});
}

}  // namespace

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
