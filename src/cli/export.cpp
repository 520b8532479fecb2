#include <unistd.h>
#include "analysis/cluster.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/curve_csv.hpp"
#include "report/result_json.hpp"
#include "report/traces.hpp"

namespace truewatt {
namespace {

class Export final : public Command {
 public:
  Export() : Command("export", "Write power and regions as a trace, a table or folded stacks") {
    options.texts("FILE", "", "Recordings, logs or a job's folder; - is standard input", files_).required = true;
    options.choice("--format", "F", "What to write; by default the power curve as csv",
                   {"csv", "regions-csv", "perfetto", "otf2", "folded"},
                   [&](std::size_t i) { format_ = static_cast<Format>(i); });
    options.text("-o,--output", "FILE", "Where to write; by default standard output", output_);
    options.duration("--step", "Length of a step of the curve; by default what the sensor resolves",
                     analysis_.curve_step_s);
    options.count("--median", "Add a running median of this many steps to csv, for display", 1, 999, median_);
    bind_analysis(options, input_, analysis_);
    bind_json(json_);
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    const bool is_trace = format_ == Format::kPerfetto || format_ == Format::kOtf2;
    analysis_.curve = is_trace || format_ == Format::kCsv;
    analysis_.curve_budget = kMostSteps;
    analysis_.nodes_with_tracks = is_trace ? std::numeric_limits<std::size_t>::max() : 0;
    analysis_.stacks = format_ == Format::kFolded;
    const Result result = analyze_files(files_, input_, analysis_);
    if (!result.total.energy) throw Error(result.file + " is a single snapshot, which has no curve", "log over time");
    if (format_ == Format::kOtf2) {
      write_otf2(result, output_);
    } else {
      write_output(output_, [&](std::ostream& out) { write_stream(result, out); });
    }
    write_output(json_, [&](std::ostream& out) { write_result_json(result, out); });
    print(stderr, render_warnings(result.warnings, style_for(stderr)));
    return 0;
  }

 private:
  enum class Format { kCsv, kRegionsCsv, kPerfetto, kOtf2, kFolded };
  static constexpr std::size_t kMostSteps = 5'000'000;

  void check_outputs() const {
    if (output_ == "-" && json_ == "-")
      throw UsageError("both outputs would go to standard output", "name a file with -o");
    if (output_ == "-" && (format_ == Format::kOtf2 || (format_ == Format::kPerfetto && ::isatty(STDOUT_FILENO) == 1)))
      throw UsageError("a trace needs a file to go to",
                       "name one with -o, such as -o energy.pftrace or -o energy.otf2");
    Words in_use = files_;
    in_use.insert(in_use.end(), {input_.regions_file, input_.sensor_model});
    check_output(json_, in_use);
    in_use.push_back(json_);
    if (format_ != Format::kOtf2) check_output(output_, in_use);
  }

  void write_stream(const Result& result, std::ostream& out) const {
    if (format_ == Format::kCsv) write_curve_csv(result, median_, out);
    if (format_ == Format::kRegionsCsv) write_regions_csv(result, out);
    if (format_ == Format::kPerfetto) write_perfetto(result, out);
    if (format_ == Format::kFolded) write_folded(result, out);
  }

  Words files_;
  InputOptions input_;
  AnalysisOptions analysis_;
  Format format_ = Format::kCsv;
  std::string json_;
  std::string output_ = "-";
  std::size_t median_ = 1;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace truewatt
