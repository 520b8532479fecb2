#include "analysis/options.hpp"

namespace truewatt {

void bind_selection(Options& options, AnalysisOptions& analysis) {
  options.list("--gpu", "N,...", "Total only these GPUs, by index or UUID", analysis.gpus);
  options.choice("--boundary", "NAME", "What the total covers", names_of<Boundary>(),
                 [&](std::size_t i) { analysis.boundary = static_cast<Boundary>(i); });
}

void bind_sensor_model(Options& options, std::string& spec) {
  options.text("--sensor-model", "X", "A preset, a profile file, or terms such as period=100ms,window=25ms", spec);
}

void bind_log(Options& options, InputOptions& input) {
  options.text("--regions", "CSV", "A file of name,start,end and optionally device", input.regions_file);
  options.text("--column", "NAME", "The power column to use; by default the best", input.log.column);
  options.list("--columns", "A,B,...", "Column names for a file that has no header", input.log.columns);
  options.duration("--interval", "Time between rows for a file that has no times, such as 1s",
                   [&](double seconds) { input.log.interval_s = seconds; });
}

void bind_analysis(Options& options, InputOptions& input, AnalysisOptions& analysis) {
  bind_log(options, input);
  options.text("--from", "T", "Start of the total, spelled as the log spells times", analysis.from);
  options.text("--to", "T", "End of the total", analysis.to);
  bind_sensor_model(options, input.sensor_model);
  bind_selection(options, analysis);
  options.texts("--each", "NAME", "Give a row per occurrence of this region", analysis.each);
}

}  // namespace truewatt
