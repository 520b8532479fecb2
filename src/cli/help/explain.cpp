#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/nearest.hpp"
#include "core/base/text.hpp"
#include "report/guide/warning_guide.hpp"

namespace truewatt {
namespace {

class Explain final : public Command {
 public:
  Explain() : Command("explain", "Tell what a warning means, and what to do about it") {
    options.texts("CODE", "", "Codes of warnings or sources of error, as a result names them; without any, list them",
                  codes_);
  }

  int act(const Words& /*tail_words*/) override {
    Words entries;
    for (const std::string& code : codes_) entries.push_back(entry_for(code));
    print(stdout, codes_.empty() ? wrapped(join(names_of<WarningCode>(), ", "), 0) + "\n" : join(entries, "\n"));
    return 0;
  }

 private:
  static std::string entry_for(const std::string& typed) {
    std::string wanted = lower(typed);
    std::erase_if(wanted, [](char c) { return c == '[' || c == ']'; });
    std::ranges::replace(wanted, '-', '_');
    if (const auto code = from_name<WarningCode>(wanted))
      return entry(wanted, guide_to(*code).meaning, guide_to(*code).remedy);
    if (const auto source = error_source_named(wanted)) {
      return entry(wanted, fmt::format("A part of an interval. It allows for {}.", info_of(*source).meaning),
                   info_of(*source).remedy);
    }
    throw UsageError("there is no warning " + quote(typed),
                     did_you_mean(wanted, names_of<WarningCode>()) +
                         "truewatt explain lists them, and the manual's glossary defines other terms");
  }

  static std::string entry(const std::string& code, std::string_view meaning, std::string_view remedy) {
    const Style style = style_for(stdout);
    return fmt::format("{}\n  {}\n\n{}\n  {}\n", style.bold(code), wrapped(meaning, 2), style.bold("What to do"),
                       wrapped(remedy, 2));
  }

  Words codes_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<Explain>(); }

}  // namespace truewatt
