#include "cli/help/help.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/help/catalog.hpp"
#include "core/base/text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/screen_size.hpp"

namespace truewatt {
namespace {

constexpr std::size_t kOptionColumn = 26;

std::size_t help_width() { return std::clamp<std::size_t>(screen_size().columns, 60, kTextWidth); }

std::string help_row(const std::string& name, const std::string& text, std::size_t column) {
  const std::string start = "  " + name;
  const std::string gap =
      start.size() + 2 > column ? "\n" + std::string(column, ' ') : std::string(column - start.size(), ' ');
  return start + gap + wrapped(text, column, help_width()) + "\n";
}

std::string help_row(const Option& option) {
  const std::string value = option.is_positional() ? (option.repeats ? "..." : "") : " " + option.shape;
  return help_row(std::string(trim(join(split(option.flags, ','), ", ") + value)),
                  option.help + (option.required && !option.is_positional() ? " (required)" : ""), kOptionColumn);
}

std::string heading(std::string_view text, const Style& style) {
  return "\n" + style.bold(std::string(text) + ":") + "\n";
}

}  // namespace

std::string usage_of(const Command& command) {
  std::string usage = "truewatt " + command.name + " [OPTIONS]";
  for (const Option& option : command.options.all) {
    const std::string word = option.flags + (option.repeats ? "..." : "");
    if (option.is_positional()) usage += option.required ? " " + word : " [" + word + "]";
  }
  if (command.tail == Command::Tail::kNone) return usage;
  return usage + (command.tail == Command::Tail::kAnywhere ? " -- CMD..." : " [-- CMD...]");
}

std::string program_help(const Style& style) {
  constexpr std::size_t kColumn = 16;
  constexpr std::size_t kExampleColumn = 38;
  std::string text = std::string(kProgramSummary) + ".\n" + heading("Examples", style) +
                     help_row("truewatt demo", "See what it does, with no GPU", kExampleColumn) +
                     help_row("truewatt run -- python train.py", "Measure a command", kExampleColumn) +
                     help_row("truewatt analyze nvidia-smi.csv", "Correct a log that you have", kExampleColumn);
  for (const CommandGroup& group : catalog()) {
    text += heading(group.task, style);
    for (const CatalogEntry& entry : group.entries) {
      const auto command = entry.make();
      text += help_row(command->name, command->summary, kColumn);
    }
  }
  return text + "\nSee a command's options with: truewatt help COMMAND\n";
}

std::string command_help(const Command& command, const Style& style) {
  std::string text = wrapped(command.summary, 0, help_width()) + "\n" + heading("Examples", style);
  for (const std::string_view example : command.examples) text += fmt::format("  {}\n", example);
  text += "\n" + style.bold("Usage:") + " " + usage_of(command) + "\n";
  const std::vector<Option>& all = command.options.all;
  Words sections{""};
  for (const Option& option : all) {
    if (std::ranges::count(sections, option.section) == 0) sections.push_back(option.section);
  }
  for (const std::string& section : sections) {
    std::string rows;
    for (const Option& option : all) rows += option.section == section ? help_row(option) : "";
    if (section.empty()) rows += help_row("-h, --help", "Show this help", kOptionColumn);
    text += heading(section.empty() ? "Options" : section, style) + rows;
  }
  if (std::ranges::count(all, "PRESET", &Option::shape) + std::ranges::count(all, "--sensor-model", &Option::flags) > 0)
    text += heading("Presets, each the model of one kind of sensor", style) + "  " +
            wrapped(preset_names(), 2, help_width()) + "\n";
  return text;
}

}  // namespace truewatt
