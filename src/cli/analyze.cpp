#include "analysis/analyze.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "report/result_json.hpp"
#include "report/result_text.hpp"

namespace truewatt {

int analyze_command(const AnalyzeArguments& arguments) {
  check_output(arguments.json, {arguments.file, arguments.input.regions_file, arguments.input.sensor_model});
  const Result result = analyze(open_input(arguments.file, arguments.input), arguments.analysis);
  if (arguments.json != "-") print(stdout, render_result(result, style_for(stdout)));
  write_output(arguments.json, [&](std::ostream& out) { write_result_json(result, out); });
  return 0;
}

}  // namespace truewatt
