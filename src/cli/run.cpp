#include "analysis/analyze.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "control/holder.hpp"
#include "experiment/setup.hpp"
#include "record/child.hpp"
#include "record/hooks.hpp"
#include "record/mark_memory.hpp"
#include "report/result_json.hpp"
#include "report/result_text.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

class Run final : public Command {
 public:
  Run() : Command("run", "Measure a command: truewatt run [OPTIONS] -- CMD...", Tail::kAnywhere) {
    bind_live(options, live_);
    bind_wishes(options, live_.wishes);
    options.flag("--kernels", "Make each CUDA kernel a region, timed by its GPU", hooks_.kernels);
    options.flag("--no-hooks", "Do not pick up NVTX ranges and Kokkos regions", hooks_.annotations, false);
    bind_json(json_);
  }

  int act(const Words& command) override {
    if (command.empty())
      throw UsageError("there is no command to measure", "write it after --, as in: truewatt run -- python train.py");
    check_output(json_, {live_.record.output});
    const MarkMemory marks;
    marks.offer_to_children();
    const std::vector<Warning> hook_warnings = offer_hooks(hooks_);
    Child child(command);
    Holder holder(live_.wishes.any(), print_progress);
    live_.sensors.may_sleep = !live_.wishes.any();
    std::optional<Discovery> discovery = open_sensors(live_, [](double waited_s) {
      if (waited_s == 5) print(stderr, "truewatt: waiting for a driver to answer\n");
      return Child::pending_stop() == 0;
    });
    if (!discovery) return 128 + Child::pending_stop();
    std::ranges::copy(hook_warnings, std::back_inserter(discovery->warnings));

    if (live_.wishes.any()) holder.apply(holder.knobs.plan(live_.wishes, devices_to_set(*discovery, live_.analysis)));
    Recorder recorder(*discovery, command, live_.recording(), marks.get());
    if (hooks_.kernels) recorder.expect_kernels();
    if (std::ranges::any_of(discovery->sources, [](const auto& source) { return source->patience_s > 5; }))
      print_progress(
          "waiting for dcgm-exporter to refresh, now and after the command; by default it does so every 30 s");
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
      holder.release();
      child.reap();
      const Result result = analyze(open_recording(recorder.file()), {});
      print(stderr, "\n" + render_result(result, style_for(stderr)));
      write_output(json_, [&](std::ostream& out) { write_result_json(result, out); });
    } catch (const Error& error) {
      throw Error(std::string(error.what()) + " (the command itself ended with status " + std::to_string(status) + ")",
                  error.remedy());
    }
    return status;
  }

 private:
  LiveOptions live_;
  HookChoice hooks_;
  std::string json_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace truewatt
