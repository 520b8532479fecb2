#include "cli/commands.hpp"
#include "cli/outcome.hpp"
#include "cli/output.hpp"

namespace truewatt {
namespace {

class Analyze final : public Command {
 public:
  Analyze() : Command("analyze", "The same result from a recording or another tool's log") {
    options.texts("FILE", "", "Recordings or logs of one measurement, or a job's folder; - is standard input", files_)
        .required = true;
    bind_analysis(options, input_, analysis_);
    bind_json(json_);
  }

  int act(const Words& /*tail_words*/) override {
    check_output(json_, files_);
    check_output(json_, {input_.regions_file, input_.sensor_model});
    const Outcome outcome = Outcome::of(files_, input_, analysis_);
    if (json_ != "-") print(stdout, outcome.text(style_for(stdout)));
    write_output(json_, [&](std::ostream& out) { outcome.write_json(out); });
    return 0;
  }

 private:
  Words files_;
  InputOptions input_;
  AnalysisOptions analysis_;
  std::string json_;
};

}  // namespace

std::unique_ptr<Command> analyze_command() { return std::make_unique<Analyze>(); }

}  // namespace truewatt
