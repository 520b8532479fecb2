#include "analysis/options.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {

void bind_selection(Options& options, Selection& selection) {
  options.list("--gpu", "N,...", "Total only these GPUs, by index or UUID", selection.gpus);
  const Options::Section section(options, "What the total covers, and what it costs");
  options.choice("--boundary", "NAME", "What the total covers", names_of<Boundary>(),
                 [&](std::size_t i) { selection.boundary = static_cast<Boundary>(i); });
  Scaling& s = selection.scaling;
  options.number("--node-factor", "X", "Scale the GPUs' energy to the node's, such as by 1.5", 1, 100,
                 [&](double x) { s.node_factor = x; });
  options.number("--pue", "X", "Scale the node's energy to the facility's", 1, 10, [&](double x) { s.pue = x; });
  options.number("--price", "X", "Price of a kWh, to show the cost", 0, 1e6, [&](double x) { s.price_per_kwh = x; });
  options.number(
      "--carbon", "G", "Grams of CO2e per kWh, to show emissions", 0, 1e4, [&](double x) { s.grams_per_kwh = x; },
      "g/kWh");
}

void bind_sensor_model(Options& options, std::string& spec) {
  options.reads(
      options.text("--sensor-model", "X", "A preset, a profile file, or terms such as period=100ms,window=25ms", spec));
}

void bind_log(Options& options, InputOptions& input) {
  options.reads(options.text(
      "--regions", "FILE", "A CSV of name,start,end and optionally device, or a profiler's trace", input.regions_file));
  const Options::Section section(options, "Reading a log");
  options.list("--trace-gpus", "N,...", "The log's GPUs that a trace's stand for, in order", input.trace_gpus);
  options.texts("--column", "NAME", "A power or energy column to use; by default the best of each device",
                input.log.named);
  options.list("--by", "A,B,...", "The columns that tell which device a row is of", input.log.keys);
  options.choice("--rows", "KIND", "Whether a row is a moment or a whole run", {"moments", "runs"},
                 [&](std::size_t i) { input.log.rows_are_runs = i == 1; });
  options.choice("--gaps", "RULE", "What a time with no rows means", names_of<GapRule>(),
                 [&](std::size_t i) { input.log.gaps = static_cast<GapRule>(i); });
  options.list("--columns", "A,B,...", "Column names for a file that has no header", input.log.columns);
  options.duration("--interval", "Time between rows for a file that has no times, such as 1s",
                   [&](double seconds) { input.log.interval_s = seconds; });
  options.parsed("--unit", "U", "The unit of readings that state none, such as W, mW or kWh",
                 [&](const std::string& unit) {
                   if (!watts_per(unit) && !joules_per(unit))
                     throw UsageError("--unit " + quote(unit) + " is no unit of power or energy",
                                      "use one such as W, mW, J, uJ or kWh");
                   input.log.unit = unit;
                 });
  options.parsed("--time-unit", "U", "The unit of times that are bare numbers, such as ms",
                 [&](const std::string& unit) { input.log.time_unit_s = parse_duration("1" + unit, "--time-unit"); });
  options.choice("--date-order", "ORDER", "Whether day or month comes first", {"dmy", "mdy"},
                 [&](std::size_t i) { input.log.date_order = i == 0 ? DateOrder::kDayFirst : DateOrder::kMonthFirst; });
  options.count("--gpu-count", "GPUs whose rows come in turn, with no column to tell them apart", 1, 4096,
                input.log.gpu_count);
  options.flag("--per-interval", "Each value of a plain CSV covers the time since the row before",
               input.log.per_interval);
  const auto file_in = [](const std::string& text) {
    return text.substr(0, contains(text, "=") ? text.rfind('=') : 0);
  };
  options
      .parsed(
          "--encoding", "[FILE=]NAME", "Of text that is not Unicode or Windows-1252, such as windows-1251",
          [&, file_in](const std::string& text) { input.encodings[file_in(text)] = text.substr(text.rfind('=') + 1); })
      .repeats = true;
  options
      .parsed("--timezone", "[FILE=]ZONE", "The zone of times that name none, such as Europe/Berlin or +02:00",
              [&, file_in](const std::string& text) {
                input.zones.insert_or_assign(file_in(text), TimeZone::named(text.substr(text.rfind('=') + 1)));
              })
      .repeats = true;
  options
      .parsed("--shift", "[FILE=]T", "Add this to a file's times; by default to those of all but the first",
              [&, file_in](const std::string& text) {
                const double seconds = input.shifts[file_in(text)] =
                    parse_duration(text.substr(text.rfind('=') + 1), "--shift");
                if (std::abs(seconds) > 1e10)
                  throw UsageError("--shift " + quote(text) + " is centuries long", "give one such as +2h or -1.5s");
              })
      .repeats = true;
  options.flag("--align", "Find the other files' shifts, and the regions', by correlating power", input.align);
}

void bind_analysis(Options& options, FileOptions& files) {
  InputOptions& input = files.input;
  AnalysisOptions& analysis = files.analysis;
  bind_log(options, input);
  options.reads(options.text("--requests", "FILE", "A CSV of an inference server's requests, to give each its energy",
                             input.requests_file));
  options.text("--from", "T", "Start of the total, spelled as the log spells times", analysis.from);
  options.text("--to", "T", "End of the total", analysis.to);
  bind_sensor_model(options, input.sensor_model);
  bind_selection(options, analysis.selection);
  options.list("--devices", "ID,...", "Total just these devices, as the result names them", analysis.selection.devices);
  options.texts("--each", "NAME", "Give a row per occurrence of this region", analysis.each);
  options.texts("--waiting", "NAME", "A region in which a job's ranks wait for others, besides the MPI calls",
                analysis.waiting);
  const Options::Section section(options, "Large jobs");
  options.flag("--thorough", "Fit every node of a large job in full, which takes several times as long",
               analysis.thorough);
}

}  // namespace truewatt
