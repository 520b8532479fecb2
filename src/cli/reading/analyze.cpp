#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/reading/outcome.hpp"

namespace truewatt {
namespace {

class Analyze final : public Command {
 public:
  Analyze() : Command("analyze", "The same result from a recording or another tool's log") {
    options
        .reads(options.texts("FILE", "",
                             "Recordings or logs of one measurement, or a job's folder; - is standard input", files_))
        .required = true;
    bind_analysis(options, input_, analysis_);
    json_ = &bind_json({OutputKind::kResult, OutputKind::kBench, OutputKind::kSweep});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    const Outcome outcome = Outcome::of(files_, input_, analysis_);
    deliver({{json_, [&](std::ostream& out) { outcome.write_json(out); }}}, outcome.text(style_for(stdout)));
    return 0;
  }

 private:
  Words files_;
  InputOptions input_;
  AnalysisOptions analysis_;
  OutputFile* json_;
};

}  // namespace

std::unique_ptr<Command> analyze_command() { return std::make_unique<Analyze>(); }

}  // namespace truewatt
