#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "platform/host.hpp"
#include "report/outcome_report.hpp"
#include "report/text/explanation.hpp"

namespace truewatt {
namespace {

class Analyze final : public Command {
 public:
  Analyze() : Command("analyze", "The same result from a recording or another tool's log") {
    options
        .reads(options.texts("FILE", "",
                             "Recordings or logs of one measurement, or a job's folder; - is standard input", files_))
        .required = true;
    bind_analysis(options, asked_);
    options.flag("--explain", "Show the error budget, the models that were tried, and what would narrow the interval",
                 explain_);
    bind_json({OutputKind::kResult, OutputKind::kBench, OutputKind::kSweep});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    keep_freed_memory();
    const Outcome outcome = analyze(files_, asked_);
    const Style style = style_for(stdout);
    deliver({{json_output, [&](std::ostream& out) { write_outcome_json(outcome, out); }}},
            render_outcome(outcome, style) + (explain_ ? render_explanation(outcome, style) : ""));
    return 0;
  }

 private:
  Words files_;
  FileOptions asked_;
  bool explain_ = false;
};

}  // namespace

std::unique_ptr<Command> analyze_command() { return std::make_unique<Analyze>(); }

}  // namespace truewatt
