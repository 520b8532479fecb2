#include <filesystem>
#include "analysis/analyze.hpp"
#include "analysis/bench/compare.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/extensions.hpp"
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "importers/io/line_reader.hpp"
#include "platform/host.hpp"
#include "report/guide/findings.hpp"
#include "report/guide/methods.hpp"
#include "report/html/html_report.hpp"
#include "report/json/stored_json.hpp"
#include "report/outcome_report.hpp"

namespace truewatt {
namespace {

/// The text of a file that holds one of truewatt's own results; empty for any other.
std::string own_json_in(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return "";
  try {
    LineReader lines(path);
    if (!trim(lines.opening()).starts_with('{') || !contains(lines.opening(), "\"schema\"")) return "";
    const std::string text = lines.rest();
    return contains(text, "\"truewatt.") ? without_secrets(text) : "";
  } catch (const Error&) {
    return "";  // it is no text, and the reader of its kind will have its say
  }
}

class Report final : public Command {
 public:
  Report() : Command("report", "Write one HTML file with the figures and pictures of any result") {
    options
        .reads(
            options.texts("FILE", "", "Recordings, logs, a job's folder, a profile, or the JSON of a result", files_))
        .required = true;
    output_ = &bind_output("-o,--output", "FILE", "Where to write; by default report.html", {OutputKind::kHtml});
    options.flag("--methods", "In place of the page, print the paragraph on methods that a paper needs", methods_)
        .excludes = "--against";
    options.reads(options.text("--against", "FILE", "An earlier recording, log or JSON result, to show beside this one",
                               against_));
    bind_analysis(options, asked_);
    bind_json({OutputKind::kResult, OutputKind::kBench, OutputKind::kSweep, OutputKind::kProfile});
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    if (methods_) return write_methods();
    if (output_->path.empty()) output_->path = "report.html";
    check_outputs();
    require_extension_for(FileType::kHtml, output_->path);
    std::string json = files_.size() == 1 ? own_json_in(files_.front()) : "";
    std::optional<Outcome> outcome;
    keep_freed_memory();
    if (json.empty()) outcome = analyze(files_, with_pictures());
    const auto write_json = [&](std::ostream& out) { outcome ? write_outcome_json(*outcome, out) : void(out << json); };
    Result* result = outcome ? std::get_if<Result>(&*outcome) : nullptr;
    // The page has no use for single requests, of which there may be millions.
    std::vector<Bill::Line> lines;
    if (result != nullptr && result->bill) lines.swap(result->bill->lines);
    HtmlReport report{describe_some(files_, 3), outcome ? json_of(*outcome) : json, result};
    for (const Finding& finding : result != nullptr ? findings_of(*result) : std::vector<Finding>{})
      report.findings.push_back(finding.ground + " " + finding.advice);
    std::optional<Outcome> earlier;
    if (!against_.empty()) report.baseline = baseline_for(report, earlier);
    const std::string page = render_html(report);
    if (result != nullptr && result->bill) lines.swap(result->bill->lines);
    deliver({{output_, [&](std::ostream& out) { out << page; }}, {json_output, write_json}}, "");
    if (!output_->is_standard_output()) print_progress("wrote " + printable(output_->path));
    return 0;
  }

 private:
  int write_methods() {
    if (!output_->path.empty())
      throw UsageError("--methods writes to standard output", "leave out -o, and redirect it with > FILE");
    if (files_.size() == 1 && !own_json_in(files_.front()).empty())
      throw Error("--methods needs the readings, and " + printable(files_.front()) + " holds only a result",
                  "give the recording or the log");
    check_outputs();
    const Outcome outcome = analyze(files_, asked_);
    deliver({{json_output, [&](std::ostream& out) { write_outcome_json(outcome, out); }}}, render_methods(outcome));
    return 0;
  }

  [[nodiscard]] FileOptions with_pictures() const {
    FileOptions wanted = asked_;
    wanted.analysis.curve = wanted.analysis.stacks = wanted.analysis.is_for_picture = true;
    wanted.analysis.curve_budget = 4'000'000;
    wanted.analysis.nodes_with_tracks = 2;
    return wanted;
  }

  /// The baseline points into `earlier`.
  [[nodiscard]] HtmlReport::Baseline baseline_for(const HtmlReport& report, std::optional<Outcome>& earlier) const {
    HtmlReport::Baseline baseline{own_json_in(against_)};
    if (baseline.json.empty()) {
      FileOptions wanted = with_pictures();
      // These hold the times of the other measurement.
      wanted.input.regions_file = wanted.input.requests_file = "";
      wanted.input.shifts.clear();
      wanted.input.align = false;
      wanted.analysis.each.clear();
      Outcome& outcome = earlier.emplace(analyze({against_}, wanted));
      baseline.json = json_of(outcome);
      baseline.detail = std::get_if<Result>(&outcome);
    }
    baseline.comparison = compare(entry_from_json(printable(against_), baseline.json, false),
                                  entry_from_json(printable(report.source), report.json, false));
    return baseline;
  }

  Words files_;
  std::string against_;
  bool methods_ = false;
  FileOptions asked_;
  OutputFile* output_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<Report>(); }

}  // namespace truewatt
