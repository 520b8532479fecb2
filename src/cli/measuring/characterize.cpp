#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "analysis/characterization.hpp"
#include "analysis/input/input.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "core/base/text.hpp"
#include "experiment/live_characterization.hpp"
#include "live/setup.hpp"
#include "report/character_report.hpp"
#include "store/profile.hpp"

namespace truewatt {
namespace {

struct CharacterizeArguments {
  std::string log;  ///< empty for a live sensor
  InputOptions input;
  std::string reference;
  std::string trust;
  RecordOptions record;
  SensorOptions sensors;
  LoadChoice load;
  double duration_s = 55;
  bool no_save = false;
};

Characterization from_log(const CharacterizeArguments& arguments) {
  if (!arguments.load.command.empty()) throw UsageError("a log and a command were both given", "give one of them");
  InputOptions input = arguments.input;
  input.log.every_column = true;
  const Measurement log = open_input({arguments.log}, input);
  if (arguments.reference.empty()) return characterize(log, nullptr, arguments.trust);
  const Measurement meter = open_input({arguments.reference}, {});
  return characterize(log, &meter, arguments.trust);
}

Characterization from_sensor(const CharacterizeArguments& arguments) {
  const bool terminal = ::isatty(STDERR_FILENO) == 1;
  std::string shown;
  const Progress progress = [&](std::string_view stage, double done) {
    const std::string text = terminal ? fmt::format("\r\x1b[Kcharacterizing: {:3.0f}%, {}", 100 * done, stage)
                                      : fmt::format("characterizing: {}\n", stage);
    if (text != shown) print(stderr, shown = text);
  };
  Characterization result = characterize_live(
      {arguments.sensors, arguments.load, arguments.record, arguments.duration_s, arguments.trust}, progress);
  if (terminal) print(stderr, "\r\x1b[K");
  return result;
}

struct Saved {
  std::string told;
  bool has_failed = false;
};

/// Later runs use a saved profile unasked, so a rough one is not saved: it would replace a better preset.
Saved save_for_later_runs(const Characterization& result) {
  Saved saved;
  for (const Device& device : result.devices) {
    Characterization own{result.subject, result.simulated, {device}};
    std::ranges::copy_if(result.channels, std::back_inserter(own.channels),
                         [&](auto& c) { return c.channel.device == device.id && c.precise && c.model.period_s > 0; });
    const std::string path = local_profile_path(device);
    if (own.channels.empty() || path.empty()) continue;
    std::ostringstream json;
    write_profile_json(own, json);
    try {
      save_profile(path, json.str());
      saved.told +=
          fmt::format("\nLater runs on {} will use this profile: {}\n", printable(device.id), printable(path));
    } catch (const Error& error) {
      saved.told += "\ntruewatt: " + error.with_remedy() + "\n";
      saved.has_failed = true;
    }
  }
  return saved;
}

class Characterize final : public Command {
 public:
  Characterize()
      : Command("characterize", "Fit a sensor's model: live, under -- CMD as the load, or from a log",
                Tail::kAfterDashes) {
    CharacterizeArguments& a = arguments_;
    options.reads(options.text("LOG", "", "A log or recording to fit, in place of a live sensor", a.log));
    bind_log(options, a.input);
    options.reads(options.text("--reference", "METER.csv",
                               "An external meter's log of the same run, for gain and offset", a.reference));
    const std::size_t for_logs = options.all.size();
    bind_recording(options, a.record);
    bind_sensors(options, a.sensors);
    bind_load(options, a.load);
    options.duration("--duration", "About how long to drive the load; by default 55s", a.duration_s);
    for (std::size_t i = 1; i < options.all.size(); ++i)
      (i < for_logs ? options.all[i].needs : options.all[i].excludes) = "LOG";
    std::ranges::find(options.all, "--force", &Option::name)->excludes.clear();
    options.text("--trust", "CHANNEL", "Correct the device's other channels to agree with this one", a.trust);
    options.flag("--no-save", "Do not keep the profile for later runs", a.no_save);
    bind_json({OutputKind::kProfile});
  }

  int act(const Words& command) override {
    arguments_.load.command = command;
    check_outputs(arguments_.record.output, arguments_.record.force);
    const Characterization result = arguments_.log.empty() ? from_sensor(arguments_) : from_log(arguments_);
    // A command's start-up would pass for the sensor's delay.
    const Saved saved = arguments_.no_save || !command.empty() ? Saved{} : save_for_later_runs(result);
    deliver({{json_output, [&](std::ostream& out) { write_profile_json(result, out); }}},
            render_characterization(result, style_for(stdout)));
    print(stderr, saved.told);
    return saved.has_failed ? kFailure : 0;
  }

 private:
  CharacterizeArguments arguments_;
};

}  // namespace

std::unique_ptr<Command> characterize_command() { return std::make_unique<Characterize>(); }

}  // namespace truewatt
