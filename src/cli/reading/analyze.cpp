#include "analysis/analyze.hpp"
#include "analysis/cluster/spread.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "platform/host.hpp"
#include "record/launch.hpp"
#include "report/outcome_report.hpp"
#include "report/text/explanation.hpp"

namespace truewatt {
namespace {

class Analyze final : public Command {
 public:
  Analyze() : Command("analyze", "Give the energy in a recording, or in another tool's log") {
    options
        .reads(options.texts("FILE", "",
                             "Recordings or logs of one measurement, or a job's folder; - is standard input", files_))
        .required = true;
    bind_analysis(options, asked_);
    options.flag("--explain", "Show the error budget, the models that were tried, and what would narrow the interval",
                 explain_);
    bind_json({OutputKind::kResult, OutputKind::kBench, OutputKind::kSweep});
    bind_verbose();
    bind_force();
    const Options::Section section(options, "Large jobs");
    options.flag("--spread",
                 "Under srun or mpirun: fit this rank's share of a job's nodes in full, and write a summary of each",
                 spread_);
    options.text("--summaries", "DIR", "Where to write those; by default the job's folder", summaries_).needs =
        "--spread";
    options.flag("--merge", "Add up the summaries of a job's nodes, to the result of --thorough", merge_).excludes =
        "--spread";
  }

  int act(const Words& /*tail_words*/) override {
    keep_freed_memory();
    if (spread_) return spread();
    check_outputs();
    const Outcome outcome = merge_ ? merge_summaries(files_, asked_, print_progress) : analyze(files_, asked_);
    Style shown = style(stdout);
    shown.verbose = shown.verbose || explain_;
    deliver({{json_output, [&](std::ostream& out) { write_outcome_json(outcome, out); }}},
            render_outcome(outcome, shown) + (explain_ ? render_explanation(outcome, shown) : ""));
    return 0;
  }

 private:
  int spread() {
    if (!json_output->path.empty() || explain_)
      throw UsageError("--spread gives no result for --json or --explain", "give them to analyze --merge, afterwards");
    if (files_.size() > 1) throw UsageError("--spread takes one job's folder", "run it once for each");
    write_summaries(files_.front(), summaries_.empty() ? files_.front() : summaries_, detect_launch(), asked_,
                    print_progress);
    return 0;
  }

  Words files_;
  FileOptions asked_;
  bool explain_ = false;
  bool spread_ = false;
  bool merge_ = false;
  std::string summaries_;
};

}  // namespace

std::unique_ptr<Command> analyze_command() { return std::make_unique<Analyze>(); }

}  // namespace truewatt
