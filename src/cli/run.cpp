#include <future>
#include <thread>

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

/// A driver can hang as it starts, so it is asked on another thread. Nothing if a signal says to stop meanwhile.
std::optional<Discovery> discover_or_give_up(const std::string& simulate) {
  using namespace std::chrono_literals;
  std::packaged_task<Discovery()> task([simulate] { return discover_sensors(simulate); });
  std::future<Discovery> found = task.get_future();
  std::thread(std::move(task)).detach();
  for (auto waited = 0ms; found.wait_for(50ms) != std::future_status::ready; waited += 50ms) {
    if (Child::pending_stop() != 0) return std::nullopt;
    if (waited == 5s) print(stderr, "truewatt: waiting for a driver to answer\n");
    if (waited == 60s) throw Error("a driver has not answered for a minute", "check nvidia-smi and the kernel log");
  }
  return found.get();
}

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
  MarkCollector marks;
  Child child(arguments.command);
  std::optional<Discovery> found = discover_or_give_up(arguments.simulate);
  if (!found) return 128 + Child::pending_stop();
  Discovery& discovery = *found;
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
  recorder.keep(&marks);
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
