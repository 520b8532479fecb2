#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/curve_csv.hpp"
#include "report/result_json.hpp"

namespace truewatt {

int export_command(const ExportArguments& arguments) {
  const AnalyzeArguments& source = arguments.source;
  if (arguments.output == "-" && source.json == "-")
    throw UsageError("both outputs would go to standard output", "name a file with -o");
  check_output(arguments.output, {source.file, source.input.regions_file, source.input.sensor_model, source.json});
  check_output(source.json, {source.file, source.input.regions_file, source.input.sensor_model});
  AnalysisOptions options = source.analysis;
  options.curve = true;
  const Result result = analyze(open_input(source.file, source.input), options);
  if (!result.total.energy) throw Error(result.file + " is a single snapshot, which has no curve", "log over time");
  write_output(arguments.output, [&](std::ostream& out) { write_curve_csv(result, arguments.median, out); });
  write_output(source.json, [&](std::ostream& out) { write_result_json(result, out); });
  print(stderr, render_warnings(result.warnings, style_for(stderr)));
  return 0;
}

}  // namespace truewatt
