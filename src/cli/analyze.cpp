#include "analysis/analyze.hpp"

#include "analysis/bench.hpp"
#include "analysis/input.hpp"
#include "analysis/sweep.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/bench_report.hpp"
#include "report/result_json.hpp"
#include "report/result_text.hpp"
#include "report/sweep_report.hpp"

namespace truewatt {
namespace {

class Analyze final : public Command {
 public:
  Analyze() : Command("analyze", "The same result from a recording or another tool's log") {
    options.texts("FILE", "", "Recordings or logs of one measurement; - is standard input", files_).required = true;
    bind_analysis(options, input_, analysis_);
    bind_json(json_);
  }

  int act(const Words& /*tail_words*/) override {
    check_output(json_, files_);
    check_output(json_, {input_.regions_file, input_.sensor_model});
    const Measurement measurement = open_input(files_, input_);
    if (wants_bench_result(measurement, analysis_) && is_sweep(measurement)) {
      const SweepResult result = analyze_sweep(measurement, analysis_);
      if (json_ != "-") print(stdout, render_sweep(result, style_for(stdout)));
      write_output(json_, [&](std::ostream& out) { write_sweep_json(result, out); });
      return 0;
    }
    if (wants_bench_result(measurement, analysis_)) {
      const BenchResult result = analyze_bench(measurement, analysis_);
      if (json_ != "-") print(stdout, render_bench(result, style_for(stdout)));
      write_output(json_, [&](std::ostream& out) { write_bench_json(result, out); });
      return 0;
    }
    const Result result = analyze(measurement, analysis_);
    if (json_ != "-") print(stdout, render_result(result, style_for(stdout)));
    write_output(json_, [&](std::ostream& out) { write_result_json(result, out); });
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
