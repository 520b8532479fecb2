#include <unistd.h>
#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/extensions.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "report/export/bill_csv.hpp"
#include "report/export/curve_csv.hpp"
#include "report/export/traces.hpp"
#include "report/outcome_report.hpp"

namespace truewatt {
namespace {

class Export final : public Command {
 public:
  Export() : Command("export", "Write power, regions or a bill as a trace, a table or folded stacks") {
    options.reads(options.texts("FILE", "", "Recordings, logs or a job's folder; - is standard input", files_))
        .required = true;
    options.choice("--format", "F",
                   "What to write; by default what the extension of -o says, or the power curve as csv",
                   {"csv", "regions-csv", "perfetto", "otf2", "folded", "tenants-csv", "requests-csv"},
                   [&](std::size_t i) { asked_format_ = static_cast<Format>(i); });
    output_ = &bind_output("-o,--output", "FILE", "Where to write; by default standard output", {});
    output_->path = "-";
    options.duration("--step", "Length of a step of the curve; by default what the sensor resolves",
                     asked_.analysis.curve_step_s);
    options.count("--median", "Add a running median of this many steps to csv, for display", 1, 999, median_);
    bind_analysis(options, asked_);
    bind_json({OutputKind::kResult, OutputKind::kBench, OutputKind::kSweep});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    format_ = asked_format_ ? *asked_format_ : format_by_extension();
    check_destination();
    keep_freed_memory();
    const Outcome timeline = analyze(files_, for_format());
    const auto& result = std::get<Result>(timeline);
    if (!result.total.energy) throw Error(result.file + " is a single snapshot, which has no curve", "log over time");
    if (format_ >= Format::kTenantsCsv && !result.bill)
      throw Error(result.file + " has no requests", "give them with --requests, or give a recording of truewatt proxy");
    const auto write_json = [&](std::ostream& out) {
      result.is_of_experiment ? write_outcome_json(analyze(files_, asked_), out) : write_outcome_json(timeline, out);
    };
    std::vector<Delivery> deliveries{{json_output, write_json}};
    if (format_ == Format::kOtf2) {
      write_otf2(result, output_->path, output_->force);
    } else {
      deliveries.push_back({output_, [&](std::ostream& out) { write_stream(result, out); }});
    }
    deliver(deliveries, "");
    if (!output_->is_standard_output()) print_progress("wrote " + printable(output_->path));
    print(stderr, render_warnings(result.warnings, style_for(stderr)));
    return 0;
  }

 private:
  enum class Format { kCsv, kRegionsCsv, kPerfetto, kOtf2, kFolded, kTenantsCsv, kRequestsCsv };
  static constexpr std::size_t kMostSteps = 5'000'000;

  [[nodiscard]] Format format_by_extension() const {
    const FileType type = type_by_extension(output_->path).value_or(FileType::kCsv);
    if (type == FileType::kPerfetto) return Format::kPerfetto;
    if (type == FileType::kOtf2) return Format::kOtf2;
    if (type == FileType::kFolded) return Format::kFolded;
    if (type != FileType::kCsv) refuse_extension(output_->path);
    return Format::kCsv;
  }

  [[nodiscard]] FileOptions for_format() const {
    FileOptions wanted = asked_;
    const bool is_trace = format_ == Format::kPerfetto || format_ == Format::kOtf2;
    wanted.as_timeline = true;
    wanted.analysis.curve = is_trace || format_ == Format::kCsv;
    wanted.analysis.curve_budget = kMostSteps;
    wanted.analysis.nodes_with_tracks = is_trace ? std::numeric_limits<std::size_t>::max() : 0;
    wanted.analysis.stacks = format_ == Format::kFolded;
    return wanted;
  }

  void check_destination() {
    if (output_->is_standard_output() &&
        (format_ == Format::kOtf2 || (format_ == Format::kPerfetto && ::isatty(STDOUT_FILENO) == 1)))
      throw UsageError("a trace needs a file to go to",
                       "name one with -o, such as -o energy.pftrace or -o energy.otf2");
    if (format_ == Format::kCsv) output_->kinds = {OutputKind::kCurve};
    if (format_ == Format::kRegionsCsv) output_->kinds = {OutputKind::kRegionTable};
    if (format_ == Format::kPerfetto) output_->kinds = {OutputKind::kPerfetto};
    if (format_ == Format::kFolded) output_->kinds = {OutputKind::kFolded};
    if (format_ == Format::kTenantsCsv) output_->kinds = {OutputKind::kTenantTable};
    if (format_ == Format::kRequestsCsv) output_->kinds = {OutputKind::kRequestTable};
    check_outputs();
    if (format_ == Format::kOtf2) check_otf2_path(output_->path, output_->force);
  }

  void write_stream(const Result& result, std::ostream& out) const {
    if (format_ == Format::kCsv) write_curve_csv(result, median_, out);
    if (format_ == Format::kRegionsCsv) write_regions_csv(result, out);
    if (format_ == Format::kPerfetto) write_perfetto(result, out);
    if (format_ == Format::kFolded) write_folded(result, out);
    if (format_ == Format::kTenantsCsv && result.bill) write_tenants_csv(result, *result.bill, out);
    if (format_ == Format::kRequestsCsv && result.bill) write_requests_csv(result, *result.bill, out);
  }

  Words files_;
  FileOptions asked_;
  std::optional<Format> asked_format_;
  Format format_ = Format::kCsv;
  OutputFile* output_;
  std::size_t median_ = 1;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace truewatt
