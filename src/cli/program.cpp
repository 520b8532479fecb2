// The only file that knows the argument parser, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "core/presets.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace truewatt {
namespace {

using Strings = std::vector<std::string>;

CLI::Option* add_text(CLI::App& app, const std::string& flag, const std::string& shape, std::string& value,
                      const std::string& help) {
  return app.add_option(flag, value, help)->type_name(shape)->check([](const std::string& text) {
    return text.empty() ? "it is empty" : "";
  });
}

CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const std::string& shape, const std::string& help,
                        const std::function<void(const std::string&)>& parse) {
  return app.add_option_function<std::string>(flag, parse, help)->type_name(shape);
}

double positive_duration(const std::string& text, const std::string& flag) {
  const double seconds = parse_duration(text, flag);
  if (seconds < 1e-6 || seconds > 1e6)
    throw UsageError(flag + " must lie between 1 us and 11 days", "write it like 100ms");
  return seconds;
}

void add_json(CLI::App& app, std::string& path) {
  add_text(app, "--json", "FILE", path, "Write the result as JSON; - is standard output");
}

void add_sensor_model(CLI::App& app, std::string& spec) {
  add_text(app, "--sensor-model", "X", spec, "A preset, a profile file, or terms such as period=100ms,window=25ms");
}

void add_selection(CLI::App& app, AnalysisOptions& options) {
  add_parsed(app, "--gpu", "N,...", "Total only these GPUs, by index or UUID",
             [&](const std::string& list) { options.gpus = split(list, ','); });
  add_parsed(app, "--boundary", "NAME", "What the total covers: gpu, cpu, components or node",
             [&](const std::string& name) {
               options.boundary = from_name<Boundary>(name);
               if (!options.boundary)
                 throw UsageError("unknown boundary " + quote(name), "use gpu, cpu, components or node");
             });
}

void add_log_options(CLI::App& app, InputOptions& input) {
  add_text(app, "--regions", "CSV", input.regions_file, "A file of name,start,end and optionally device");
  add_text(app, "--column", "NAME", input.log.column, "The power column to use; by default the best");
  add_parsed(app, "--columns", "A,B,...", "Column names for a file that has no header",
             [&](const std::string& list) { input.log.columns = split(list, ','); });
  add_parsed(app, "--interval", "T", "Time between rows for a file that has no times, such as 1s",
             [&](const std::string& text) { input.log.interval_s = positive_duration(text, "--interval"); });
}

void add_analysis_options(CLI::App& app, AnalyzeArguments& arguments) {
  add_text(app, "FILE", "", arguments.file, "A recording, an nvidia-smi CSV or a plain CSV; - is standard input")
      ->required();
  add_log_options(app, arguments.input);
  add_text(app, "--from", "T", arguments.analysis.from, "Start of the total, spelled as the log spells times");
  add_text(app, "--to", "T", arguments.analysis.to, "End of the total");
  add_sensor_model(app, arguments.input.sensor_model);
  add_selection(app, arguments.analysis);
  add_json(app, arguments.json);
}

void add_recording_options(CLI::App& app, RecordOptions& record, std::string& simulate) {
  add_text(app, "-o,--output", "FILE", record.output, "Keep the raw readings as a recording");
  app.add_flag("--force", record.force, "Replace an existing recording");
  add_text(app, "--simulate", "PRESET", simulate, "Use a simulated device in place of real sensors");
}

CLI::App* add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* run = app.add_subcommand("run", "Measure a command: truewatt run [OPTIONS] -- CMD...");
  add_recording_options(*run, arguments.record, arguments.simulate);
  add_parsed(*run, "--rate", "HZ", "Polls of power per second; by default five per update",
             [&](const std::string& text) {
               const auto rate = leading_number(text);
               if (!rate || !(rate->rest.empty() || lower(rate->rest) == "hz") || rate->number < 0.001 ||
                   rate->number > 10000) {
                 throw UsageError("--rate " + quote(text) + " is not a number from 0.001 to 10000",
                                  "give polls per second, such as --rate 100");
               }
               arguments.record.rate_hz = rate->number;
             });
  add_sensor_model(*run, arguments.sensor_model);
  add_selection(*run, arguments.analysis);
  add_json(*run, arguments.json);
  run->allow_extras()->prefix_command();
  return run;
}

CLI::App* add_export(CLI::App& app, ExportArguments& arguments) {
  CLI::App* command = app.add_subcommand("export", "Write the reconstructed power curve with its band");
  add_analysis_options(*command, arguments.source);
  add_parsed(*command, "--format", "F", "csv", [](const std::string& name) {
    if (name != "csv") throw UsageError("unknown format " + quote(name), "use --format csv");
  });
  add_text(*command, "-o,--output", "FILE", arguments.output, "Where to write; by default standard output");
  add_parsed(
      *command, "--step", "T", "Length of a step of the curve; by default what the sensor resolves",
      [&](const std::string& text) { arguments.source.analysis.curve_step_s = positive_duration(text, "--step"); });
  command->add_option("--median", arguments.median, "Add a running median of this many steps, for display")
      ->type_name("N")
      ->check(CLI::Range(1, 999));
  return command;
}

void add_duration(CLI::App& app, const std::string& flag, const std::string& help, double& seconds) {
  add_parsed(app, flag, "T", help,
             [&seconds, flag](const std::string& text) { seconds = positive_duration(text, flag); });
}

void add_load_choice(CLI::App& app, LoadChoice& load) {
  add_parsed(app, "--load", "KIND", "cuda, cuda-memory, hip or cpu; by default what suits the device",
             [&](const std::string& name) {
               load.kind = from_name<LoadKind>(name);
               if (!load.kind) throw UsageError("unknown load " + quote(name), "use cuda, cuda-memory, hip or cpu");
             });
  add_text(app, "--gpu", "N", load.gpu, "The GPU to load, by index or UUID; by default the first");
}

CLI::App* add_characterize(CLI::App& app, CharacterizeArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("characterize", "Fit a sensor's model: live, under -- CMD as the load, or from a log");
  CLI::Option* log =
      add_text(*command, "LOG", "", arguments.log, "A log or recording to fit, in place of a live sensor");
  add_log_options(*command, arguments.input);
  add_text(*command, "--reference", "METER.csv", arguments.reference,
           "An external meter's log of the same run, for gain and offset");
  add_text(*command, "--trust", "CHANNEL", arguments.trust,
           "Correct the device's other channels to agree with this one");
  add_recording_options(*command, arguments.record, arguments.simulate);
  add_load_choice(*command, arguments.load);
  add_duration(*command, "--duration", "About how long to drive the load; by default 55s", arguments.duration_s);
  command->add_flag("--no-save", arguments.no_save, "Do not keep the profile for later runs");
  add_json(*command, arguments.json);
  for (const char* flag : {"--regions", "--column", "--columns", "--interval", "--reference"})
    command->get_option(flag)->needs(log);
  for (const char* flag : {"--output", "--simulate", "--load", "--gpu", "--duration"})
    command->get_option(flag)->excludes(log);
  return command;
}

CLI::App* add_load(CLI::App& app, LoadArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("load", "Keep a GPU or the CPU busy in a known pattern, as something to measure");
  add_load_choice(*command, arguments.load);
  add_duration(*command, "--busy", "Length of a burst; by default 1s", arguments.busy_s);
  add_duration(*command, "--rest", "Pause after each burst", arguments.rest_s);
  add_duration(*command, "--lead", "Pause before the first burst and after the last", arguments.lead_s);
  command->add_option("--count", arguments.count, "Number of bursts")->type_name("N")->check(CLI::Range(1, 10'000'000));
  command->add_flag("--irregular", arguments.irregular, "Vary each burst and pause at random, by up to 80%");
  add_text(*command, "--regions", "CSV", arguments.regions, "Write the bursts' times, in seconds since 1970");
  return command;
}

/// Words before "--" may start the command too, as in "truewatt run make test".
Strings command_of(const CLI::App& app, const Strings& after_dashes, bool has_dashes) {
  Strings command = app.remaining();
  if (!command.empty() && command.front().starts_with('-')) {
    throw UsageError("unknown option " + quote(command.front()),
                     "see truewatt " + app.get_name() + " --help; the command goes after --");
  }
  if (!command.empty() && has_dashes) command.emplace_back("--");
  command.insert(command.end(), after_dashes.begin(), after_dashes.end());
  return command;
}

int dispatch(Strings words) {
  // What follows "--" is the user's command, which the parser must not touch.
  const bool takes_command = !words.empty() && (words.front() == "run" || words.front() == "characterize");
  const auto dashes = takes_command ? std::ranges::find(words, "--") : words.end();
  const bool has_dashes = dashes != words.end();
  const Strings after_dashes(has_dashes ? dashes + 1 : dashes, words.end());
  words.erase(dashes, words.end());

  CLI::App app("How much energy GPU and CPU work really used, and how sure that figure is.", "truewatt");
  app.set_version_flag("--version", "truewatt " TRUEWATT_VERSION);
  app.footer("Presets: " + preset_names());
  RunArguments run_arguments;
  const CLI::App* run = add_run(app, run_arguments);
  AnalyzeArguments analyze_arguments;
  CLI::App* analyze = app.add_subcommand("analyze", "The same result from a recording or another tool's log");
  add_analysis_options(*analyze, analyze_arguments);
  analyze->add_option("--each", analyze_arguments.analysis.each, "Give a row per occurrence of this region")
      ->type_name("NAME")
      ->allow_extra_args(false);
  ExportArguments export_arguments;
  const CLI::App* exporting = add_export(app, export_arguments);
  CharacterizeArguments characterize_arguments;
  const CLI::App* characterize = add_characterize(app, characterize_arguments);
  LoadArguments load_arguments;
  const CLI::App* load = add_load(app, load_arguments);
  MarkArguments mark_arguments;
  CLI::App* mark = app.add_subcommand("mark", "Begin or end a region from a script that is being measured");
  mark->add_option("EDGE", mark_arguments.edge)->required()->check(CLI::IsMember({"begin", "end"}));
  add_text(*mark, "NAME", "", mark_arguments.name, "The region's name")->required();
  app.require_subcommand(0, 1);

  try {
    app.parse(Strings(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw UsageError(printable(error.what()),
                     "see truewatt " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help");
  }
  if (run->parsed()) {
    run_arguments.command = command_of(*run, after_dashes, has_dashes);
    if (run_arguments.command.empty())
      throw UsageError("there is no command to measure", "write it after --, as in: truewatt run -- python train.py");
    return run_command(run_arguments);
  }
  if (analyze->parsed()) return analyze_command(analyze_arguments);
  if (characterize->parsed()) {
    characterize_arguments.load.command = after_dashes;
    return characterize_command(characterize_arguments);
  }
  if (mark->parsed()) return mark_command(mark_arguments);
  if (load->parsed()) return load_command(load_arguments);
  if (exporting->parsed()) return export_command(export_arguments);
  print(stderr, app.help());
  return kWrongUsage;
}

}  // namespace

int run_program(int argc, char** argv) {
  const bool is_run = argc > 1 && std::strcmp(argv[1], "run") == 0;
  try {
    return dispatch({argv + std::min(argc, 1), argv + argc});
  } catch (const UsageError& error) {
    print_error(error);
    return is_run ? kRunFailure : kWrongUsage;
  } catch (const Error& error) {
    print_error(error);
  } catch (const std::exception& error) {
    print_error({printable(error.what()),
                 "if memory or disk space did not run out, this is a fault in truewatt; please report it"});
  }
  return is_run ? kRunFailure : kFailure;
}

}  // namespace truewatt
