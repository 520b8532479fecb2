#include <algorithm>

#include "analysis/analyze.hpp"
#include "analysis/for_plot.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/extensions.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"
#include "platform/screen_size.hpp"
#include "report/plot/svg_plot.hpp"
#include "report/plot/text_plot.hpp"

namespace truewatt {
namespace {

double plot_width_in_points(const std::string& text) {
  constexpr double kPointsPerMm = kPointsPerInch / 25.4;
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits{
      {{"mm", kPointsPerMm}, {"cm", 10 * kPointsPerMm}, {"in", kPointsPerInch}, {"pt", 1}}};
  const NumberAndRest given = leading_number(text).value_or(NumberAndRest{});
  for (const auto& [unit, size] : kUnits) {
    const double points = given.number * size;
    if (trim(given.rest) == unit && points >= 2 * kPointsPerInch && points <= 20 * kPointsPerInch) return points;
  }
  throw UsageError("--width " + quote(text) + " is no length from 2 to 20 inches",
                   "give one with its unit, such as 85mm or 3.3in");
}

class Plot final : public Command {
 public:
  Plot() : Command("plot", "Draw power and regions over time, in the terminal or as SVG") {
    options.reads(options.texts("FILE", "", "Recordings, logs or a job's folder; - is standard input", files_))
        .required = true;
    output_ =
        &bind_output("-o,--output", "FILE", "Write SVG here; by default it draws in the terminal", {OutputKind::kPlot});
    options
        .parsed("--width", "LENGTH", "Of the SVG on paper, such as 85mm for one column; by default 7in",
                [&](const std::string& text) { width_pt_ = plot_width_in_points(text); })
        .needs = "--output";
    options.parsed("--title", "TEXT", "In place of the command or the file's name",
                   [&](const std::string& text) { choices_.title = text; });
    options.flag("--no-title", "Leave out the heading, for a figure that has a caption", has_no_title_).excludes =
        "--title";
    options.flag("--total-only", "Leave out the SVG's panels for single devices or nodes", choices_.total_only);
    bind_analysis(options, asked_);
    bind_force();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs();
    require_extension_for(FileType::kSvg, output_->path);
    keep_freed_memory();
    const Outcome timeline = analyze(files_, FileOptions{asked_.input, for_plot(asked_.analysis), true});
    const auto& result = std::get<Result>(timeline);
    if (has_no_title_) choices_.title = "";
    const PowerPlot plot = plot_of(result, choices_);
    if (output_->path.empty()) {
      const ScreenSize size = screen_size();
      const std::size_t rows = std::clamp<std::size_t>(size.rows / 2, 7, 17);
      print(stdout, render_text_plot(plot, size.columns, rows, style_for(stdout)));
    } else {
      output_->write([&](std::ostream& out) { out << render_svg_plot(plot, width_pt_); });
      if (!output_->is_standard_output()) print_progress("wrote " + printable(output_->path));
    }
    print(stderr, render_warnings(result.warnings, style_for(stderr)));
    return 0;
  }

 private:
  Words files_;
  FileOptions asked_;
  PlotChoices choices_;
  bool has_no_title_ = false;
  double width_pt_ = kFullPlotWidthPt;
  OutputFile* output_;
};

}  // namespace

std::unique_ptr<Command> plot_command() { return std::make_unique<Plot>(); }

}  // namespace truewatt
