#include "analysis/analyze.hpp"
#include "analysis/selection.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "record/child.hpp"
#include "report/result_json.hpp"
#include "report/result_text.hpp"
#include "sensors/discover.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

/// The choices go into the recording, so that analysing it later gives the same result.
void apply_choices(const RunArguments& arguments, Discovery& discovery) {
  std::vector<Device> devices;
  std::vector<Channel*> channels;
  for (const auto& source : discovery.sources) {
    std::ranges::copy(source->devices, std::back_inserter(devices));
    for (Channel& channel : source->channels) {
      if (!is_status(channel.quantity)) channels.push_back(&channel);
    }
  }
  if (!arguments.sensor_model.empty()) {
    apply_sensor_model(arguments.sensor_model, devices, channels);
    for (const auto& source : discovery.sources) plan_polls(*source, arguments.record.rate_hz);
  }
  const std::vector<std::string> left_out = select_devices(devices, arguments.analysis, true);
  auto reason = left_out.begin();
  for (const auto& source : discovery.sources) {
    for (Device& device : source->devices) device.left_out = *reason++;
  }
}

}  // namespace

int run_command(const RunArguments& arguments) {
  check_output(arguments.json, {arguments.record.output});
  Child child(arguments.command);
  Discovery discovery = discover_sensors(arguments.simulate);
  prepare_sources(discovery, arguments.record.rate_hz);
  apply_choices(arguments, discovery);

  Recorder recorder(discovery, arguments.command, arguments.record);
  recorder.lead_in();
  if (const int signal = Child::pending_stop()) return 128 + signal;
  recorder.work_starts(child.process());
  try {
    child.start();
  } catch (const ExecError& error) {
    print_error(error);
    return error.status;
  }
  recorder.keep();
  const int status = child.wait();
  recorder.work_ended(status);
  try {
    recorder.finish();
    child.reap();
    const Result result = analyze(open_recording(recorder.file()), {});
    print(stderr, "\n" + render_result(result, style_for(stderr)));
    write_output(arguments.json, [&](std::ostream& out) { write_result_json(result, out); });
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + " (the command itself ended with status " + std::to_string(status) + ")",
                error.remedy());
  }
  return status;
}

}  // namespace truewatt
