#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include <map>
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/help/help.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "report/guide/warning_guide.hpp"

namespace truewatt {
namespace {

using Commands = std::vector<std::unique_ptr<Command>>;

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) out += contains(special, {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return out;
}

std::string man_page(const Commands& commands) {
  const auto roff = [](std::string_view text) { return "\\&" + escaped(text, "-\\"); };
  std::string page = fmt::format(
      ".TH TRUEWATT 1 \"\" \"truewatt {}\"\n.SH NAME\ntruewatt \\- {}\n.SH SYNOPSIS\n.B truewatt\n"
      ".I COMMAND\n.RI [ OPTIONS ]\n.SH DESCRIPTION\n"
      "Power sensors lag, average and look away. truewatt models the sensor, works back to the energy that was\n"
      "really used, and gives a 95% interval. Times carry their unit, as in 100ms or 5s.\n.SH COMMANDS\n",
      TRUEWATT_VERSION, kProgramSummary);
  for (const auto& command : commands) {
    page += fmt::format(".SS {}\n{}\n.PP\n{}\n", command->name, roff(command->summary), roff(usage_of(*command)));
    for (const Option& option : command->options.all) {
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(split(option.flags, ','), ", ")),
                          roff(option.shape), roff(option.help));
    }
  }
  page += ".SH PRESETS\n" + roff(preset_names()) + "\n.SH ENVIRONMENT\n";
  for (const auto& [variable, meaning] :
       {std::pair{"TRUEWATT_SYSROOT", "Where sys, proc and dev of the measured host are found; by default /"},
        {"TRUEWATT_STATE_DIR", "Where profiles, the history and the undo journal are kept"},
        {"TRUEWATT_NO_HISTORY", "Leave no entries for truewatt runs"},
        {"TRUEWATT_SOCKET", "Where truewatt serve listens for local users"},
        {"TRUEWATT_CUPTI", "The libcupti that --kernels is to use"},
        {"CUDA_VISIBLE_DEVICES", "GPUs that it hides are left out of the total"},
        {"ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES", "The same for AMD GPUs"},
        {"TRUEWATT_REDFISH_USER, TRUEWATT_REDFISH_PASSWORD", "The account for --redfish"},
        {"OPENAI_API_KEY", "The key for --openai"},
        {"NO_COLOR", "No colour, even on a terminal"}}) {
    page += fmt::format(".TP\n.B {}\n{}\n", variable, roff(meaning));
  }
  return page +
         ".SH EXIT STATUS\nrun and limit return their command's status (128+N after signal N), 125 for its own "
         "failure, and 126 "
         "or 127\nif the command cannot be executed. The others return 0, 1 for a failure, or 2 for wrong usage.\n";
}

std::string markdown_reference(const Commands& commands) {
  std::string page =
      "# Commands\n\nWritten by `truewatt manual markdown`. Times carry their unit, as in `100ms`. "
      "[Results](results.md) has the JSON.\n";
  std::map<std::string, std::string> told_under;
  for (const auto& command : commands) {
    std::string rows;
    std::map<std::string, std::vector<std::string>> shared;
    for (const Option& option : command->options.all) {
      const std::string row =
          fmt::format("| `{}` | {} |\n", trim(join(split(option.flags, ','), ", ") + " " + option.shape),
                      escaped(option.help, "|<*"));
      const auto [first, is_new] = told_under.try_emplace(row, command->name);
      if (is_new) rows += row;
      if (!is_new) shared[first->second].push_back("`" + option.name() + "`");
    }
    page +=
        fmt::format("\n## {}\n\n{}{}\n", command->name, command->summary, command->summary.ends_with('.') ? "" : ".");
    page += fmt::format("\n```text\n{}\n\n{}\n```\n", usage_of(*command), fmt::join(command->examples, "\n"));
    if (!rows.empty()) page += "\n| Option | Meaning |\n| --- | --- |\n" + rows;
    for (const auto& [other, names] : shared)
      page += fmt::format("\nAs for [{0}](#{0}): {1}.\n", other, join(names, ", "));
  }
  return page;
}

std::string markdown_warnings(const Commands& /*commands*/) {
  std::string page =
      "# Warnings\n\nWritten by `truewatt manual warnings`. `truewatt explain CODE` shows one of these.\n\n"
      "| Code | What it means | What to do |\n| --- | --- | --- |\n";
  Words names = names_of<WarningCode>();
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const WarningGuide& guide = guide_to(from_name<WarningCode>(name).value_or(WarningCode::kIncomplete));
    page += fmt::format("| `{}` | {} | {} |\n", name, guide.meaning, guide.remedy);
  }
  return page;
}

std::string choices_of(const Option& option) {
  return option.shape == "PRESET" ? join(split(preset_names(), ','), " ") : join(option.choices, " ");
}

std::string bash_completion(const Commands& commands) {
  std::string names;
  std::string values;
  std::string flags;
  for (const auto& command : commands) {
    names += command->name + " ";
    std::string own = "--help";
    for (const Option& option : command->options.all) {
      if (!option.is_positional()) own += " " + option.name();
      if (choices_of(option).empty()) continue;
      values += fmt::format("    '{} {}') words='{}' ;;\n", command->name,
                            option.is_positional() ? command->name : option.name(), choices_of(option));
    }
    flags += fmt::format("    {}) words='{}' ;;\n", command->name, own);
  }
  return fmt::format(R"(_truewatt() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='' i
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return 0
  done
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  [[ $word == -* ]] && case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD == 1)) && words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _truewatt truewatt
)",
                     values, flags, names);
}

std::string zsh_completion(const Commands& commands) {
  const auto quoted = [](std::string_view text) { return '"' + escaped(text, "\"$`") + '"'; };
  std::string names;
  std::string cases;
  for (const auto& command : commands) {
    names += " " + quoted(command->name + ":" + command->summary);
    cases += fmt::format("  {}) _arguments -S", command->name);
    for (const Option& option : command->options.all) {
      const std::string value = ":value:" + (choices_of(option).empty() ? "_files" : "(" + choices_of(option) + ")");
      const std::string repeat = option.repeats ? "*" : "";
      for (const std::string& flag : split(option.flags, ',')) {
        cases += " \\\n    " + quoted(option.is_positional() ? repeat + value
                                                             : repeat + flag + "[" + escaped(option.help, "[]") + "]" +
                                                                   (option.shape.empty() ? "" : value));
      }
    }
    cases += command->tail == Command::Tail::kAnywhere ? " '*::command:_normal' ;;\n" : " ;;\n";
  }
  return fmt::format(
      "#compdef truewatt\nlocal -a names=({})\nif ((CURRENT == 2)); then _describe command names; return; fi\n"
      "shift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
      names, cases);
}

std::string fish_completion(const Commands& commands) {
  std::string script;
  for (const auto& command : commands) {
    script += fmt::format("complete -c truewatt -f -n __fish_use_subcommand -a {} -d '{}'\n", command->name,
                          escaped(command->summary, "'\\"));
    for (const Option& option : command->options.all) {
      const std::string choices = choices_of(option);
      if (option.is_positional() && choices.empty()) continue;
      script += fmt::format("complete -c truewatt -n '__fish_seen_subcommand_from {}'{}{} -d '{}'\n", command->name,
                            option.is_positional() ? "" : " -l " + option.name().substr(2),
                            !choices.empty()       ? " -xa '" + choices + "'"
                            : option.shape.empty() ? ""
                                                   : " -r",
                            escaped(option.help, "'\\"));
    }
  }
  return script;
}

class Manual final : public Command {
 public:
  Manual() : Command("manual", "Print the manual page, or a shell's completion script") {
    options
        .choice("FORMAT", "", "What to print", {"man", "bash", "zsh", "fish", "markdown", "warnings"},
                [this](std::size_t i) { format_ = i; })
        .required = true;
  }

  int act(const Words& /*tail_words*/) override {
    constexpr std::array kWriters{man_page,        bash_completion,    zsh_completion,
                                  fish_completion, markdown_reference, markdown_warnings};
    print(stdout, kWriters.at(format_)(all_commands()));
    return 0;
  }

 private:
  std::size_t format_ = 0;
};

}  // namespace

std::unique_ptr<Command> manual_command() { return std::make_unique<Manual>(); }

}  // namespace truewatt
