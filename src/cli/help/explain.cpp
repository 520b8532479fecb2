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
    options.text("CODE", "", "A warning's code or a source of error, as a result names it; without one, list them",
                 code_);
  }

  int act(const Words& /*tail_words*/) override {
    const Words codes = names_of<WarningCode>();
    std::string wanted = lower(code_);
    std::erase_if(wanted, [](char c) { return c == '[' || c == ']'; });
    std::ranges::replace(wanted, '-', '_');
    if (code_.empty()) {
      print(stdout, wrapped(join(codes, ", "), 0) + "\n");
    } else if (const auto code = from_name<WarningCode>(wanted)) {
      tell(wanted, guide_to(*code).meaning, guide_to(*code).remedy);
    } else if (const auto source = error_source_named(wanted)) {
      tell(wanted, fmt::format("A part of an interval. It allows for {}.", info_of(*source).meaning),
           info_of(*source).remedy);
    } else {
      throw UsageError("there is no warning " + quote(code_),
                       did_you_mean(wanted, codes) + "truewatt explain lists them");
    }
    return 0;
  }

 private:
  static void tell(const std::string& code, std::string_view meaning, std::string_view remedy) {
    const Style style = style_for(stdout);
    print(stdout, fmt::format("{}\n  {}\n\n{}\n  {}\n", style.bold(code), wrapped(meaning, 2), style.bold("What to do"),
                              wrapped(remedy, 2)));
  }

  std::string code_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<Explain>(); }

}  // namespace truewatt
