#include "analysis/analyze.hpp"
#include "analysis/input.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/curve_csv.hpp"
#include "report/result_json.hpp"

namespace truewatt {
namespace {

class Export final : public Command {
 public:
  Export() : Command("export", "Write the reconstructed power curve with its band") {
    options.text("FILE", "", "A recording or a log; - is standard input", file_).required = true;
    bind_analysis(options, input_, analysis_);
    bind_json(json_);
    options.choice("--format", "F", "What to write", {"csv"}, [](std::size_t) {});
    options.text("-o,--output", "FILE", "Where to write; by default standard output", output_);
    options.duration("--step", "Length of a step of the curve; by default what the sensor resolves",
                     analysis_.curve_step_s);
    options.count("--median", "Add a running median of this many steps, for display", 1, 999, median_);
  }

  int act(const Words& /*tail_words*/) override {
    if (output_ == "-" && json_ == "-")
      throw UsageError("both outputs would go to standard output", "name a file with -o");
    check_output(output_, {file_, input_.regions_file, input_.sensor_model, json_});
    check_output(json_, {file_, input_.regions_file, input_.sensor_model});
    analysis_.curve = true;
    const Result result = analyze(open_input({file_}, input_), analysis_);
    if (!result.total.energy) throw Error(result.file + " is a single snapshot, which has no curve", "log over time");
    write_output(output_, [&](std::ostream& out) { write_curve_csv(result, median_, out); });
    write_output(json_, [&](std::ostream& out) { write_result_json(result, out); });
    print(stderr, render_warnings(result.warnings, style_for(stderr)));
    return 0;
  }

 private:
  std::string file_;
  InputOptions input_;
  AnalysisOptions analysis_;
  std::string json_;
  std::string output_ = "-";
  std::size_t median_ = 1;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace truewatt
