#include <fmt/format.h>
#include <unistd.h>

#include "analysis/measurement_analysis.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/history_note.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "control/scoped_settings.hpp"
#include "core/base/text.hpp"
#include "live/job_rank.hpp"
#include "live/neighbours.hpp"
#include "live/setup.hpp"
#include "platform/host.hpp"
#include "platform/process/child.hpp"
#include "platform/process/orphans.hpp"
#include "platform/processes.hpp"
#include "record/launch.hpp"
#include "record/marks/hooks.hpp"
#include "record/marks/mark_memory.hpp"
#include "record/rank_worker.hpp"
#include "report/json/result_json.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

class Run final : public Command {
 public:
  Run() : Command("run", "Measure a command", Tail::kAnywhere) {
    bind_live(options, live_);
    std::ranges::find(options.all, "--output", &Option::name)->help +=
        "; under mpirun, srun or torchrun, give a folder as DIR/";
    bind_json({OutputKind::kResult});
    bind_verbose();
    const Options::Section section(options, "Regions without changing the program");
    options.flag("--kernels", "Make each CUDA kernel a region, timed by its GPU", hooks_.kernels);
    options.flag("--torch", "Mark the data loading, forward, backward and optimizer of PyTorch", hooks_.torch);
    options.flag("--no-hooks", "Do not pick up NVTX ranges and Kokkos regions", hooks_.annotations, false);
    options.flag("--mpi", "Compare the nodes' clocks at MPI_Init and MPI_Finalize; give it on every rank",
                 hooks_.mpi_clocks);
    options.flag("--mpi-calls", "The same, and make the MPI calls that wait regions", hooks_.mpi_calls);
    const Options::Section settings(options, "Caps, clocks and modes");
    bind_settings(options, live_.requested);
    history_.bind(options);
  }

  int act(const Words& command) override {
    if (command.empty())
      throw UsageError("there is no command to measure", "write it after --, as in: truewatt run -- python train.py");
    check_destination();
    if (!is_part_of_job() || launch_.rank == 0) history_.begin(RunKind::kRun, command, live_.record.output);
    const std::vector<int> inherited = folder_.empty() ? std::vector<int>{} : open_descriptors();
    MarkMemory marks;
    marks.offer_to_children();
    const std::vector<Warning> hook_warnings = offer_hooks(hooks_);
    Child child(command);
    if (!folder_.empty()) {
      rank_.emplace(live_, launch_);
      worker_.emplace(child, inherited, [&] { rank_.reset(); });
    }
    ScopedSettings scoped(live_.requested.any(), print_progress);
    marks.serve_children();
    print(stderr, describe_killed_runs(Killed::kNew));
    std::optional<Discovery> discovery = prepare_sensors(scoped);
    if (!discovery) return 128 + Child::pending_stop();
    std::ranges::copy(hook_warnings, std::back_inserter(discovery->warnings));

    const Orphans orphans;
    if (worker_) worker_->expect_orphans();
    Recorder recorder(*discovery, command, live_.recording(), marks.get());
    if (hooks_.kernels) recorder.expect_kernels();
    // The ranks of a job would take each other for strangers.
    std::optional<Neighbours> neighbours;
    if (!launch_.has_fellows() && !worker_) neighbours.emplace(*discovery, recorder, ::getpid());
    recorder.lead_in();
    if (rank_) rank_->wait_for_start();
    if (const int signal = Child::pending_stop()) return 128 + signal;
    recorder.work_starts(child.process());
    if (neighbours) neighbours->work_starts();
    try {
      child.start();
    } catch (const ExecError& error) {
      print_error(error);
      return error.status;
    }
    recorder.keep();
    const Ending ending = worker_ ? worker_->wait() : child.wait();
    const int status = ending.status;
    recorder.work_ended(status);
    neighbours.reset();
    if (ending.stop_signal != 0) recorder.writer().note_run_fact("stop_signal", ending.stop_signal);
    const bool is_still_needed = rank_ && rank_->work_ended();
    if (const auto warning = left_running(worker_ ? worker_->names_of_orphans() : orphans.names_of_living()))
      recorder.writer().note_warning(*warning);
    if (is_still_needed) return sample_for_other_ranks(recorder, status);

    recorder.finish();
    const bool is_released = attempt([&] { scoped.release(); }, status);
    if (rank_) rank_->ranks().recording_ended();
    child.reap();
    return_freed_memory();
    return report(recorder, status) && is_released ? status : kRunFailure;
  }

 private:
  [[nodiscard]] bool is_part_of_job() const { return !folder_.empty() && launch_.has_fellows(); }

  void check_destination() {
    if (is_job_folder(live_.record.output)) folder_ = live_.record.output;
    if (is_part_of_job() && !json_output->path.empty())
      throw UsageError("one rank of a job has no result for --json",
                       "afterwards, run: truewatt analyze " + printable(folder_) + " --json FILE");
    if (folder_.empty() && launch_.has_fellows() && !live_.record.force && is_present(live_.record.output)) {
      throw UsageError(
          printable(live_.record.output) + " already exists, and this is one rank of several",
          "for a folder that all ranks share, end its name with a slash; or replace the file with --force");
    }
    check_outputs(live_.record.output, live_.record.force);
  }

  /// Once the command has run, one failure must not cost what could still be done. Returns whether it succeeded.
  static bool attempt(const std::function<void()>& step, int status) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      print_error({fmt::format("{} (the command itself ended with status {})", error.what(), status), error.remedy()});
      return false;
    }
  }

  int sample_for_other_ranks(Recorder& recorder, int status) {
    recorder.settle();
    const bool is_reported = report(recorder, status);
    if (worker_) worker_->end_rank(is_reported ? status : kRunFailure);
    recorder.outlast([&] {
      if (rank_) rank_->ranks().wait_for_the_others();
    });
    recorder.finish();
    return status;
  }

  /// Nothing if a signal asks to stop first.
  std::optional<Discovery> prepare_sensors(ScopedSettings& scoped) {
    live_.sensors.may_sleep = !live_.requested.any();
    live_.record.clock.asked_mpi = hooks_.mpi_clocks || hooks_.mpi_calls;
    const auto keep_waiting = [](double waited_s) {
      if (waited_s == 5) print(stderr, "truewatt: waiting for a driver to answer\n");
      return Child::pending_stop() == 0;
    };
    std::optional<Discovery> discovery =
        rank_ ? rank_->open_share_of_sensors(keep_waiting) : open_sensors(live_, keep_waiting);
    if (!discovery) return discovery;
    if (live_.requested.any() && !discovery->sources.empty()) {
      std::vector<Device> devices = rank_ ? rank_->settable() : devices_to_set(*discovery, live_.selection);
      if (live_.requested.any_for_gpus()) spare_busy_gpus(devices, *discovery, live_, print_progress);
      std::vector<Setting> settings = scoped.knobs.plan(live_.requested, devices);
      std::erase_if(settings, [&](const Setting& setting) { return discovery->find(setting.device) == nullptr; });
      scoped.apply(settings);
    }
    if (!rank_ && launch_.has_fellows()) {
      discovery->warnings.push_back({WarningCode::kSharedDevice, "",
                                     "this is one rank of several, and ranks that share a device each report all of it",
                                     "give all ranks one folder with -o DIR/, to count each device once"});
    }
    if (std::ranges::any_of(discovery->sources, [](const auto& source) { return source->timeout_s > 5; }))
      print_progress(
          "waiting for dcgm-exporter to refresh, now and after the command; by default it does so every 30 s");
    return discovery;
  }

  /// Returns whether the user has got all that was asked for.
  bool report(Recorder& recorder, int status) const {
    RecordingFile& file = recorder.writer().file();
    const auto& misplacement = file.misplacement();
    if (is_part_of_job()) {
      if (launch_.rank == 0) {
        history_.add_without_result(status);
        print_progress("once all ranks have ended, see their energy with: truewatt analyze " + printable(folder_));
      }
      if (misplacement) print_error(*misplacement);
      return !misplacement;
    }
    const auto keep_readings = [&] {
      if (const std::string kept = file.preserve_scratch(ScratchFile::Keep::kAsIfKilled); !kept.empty())
        print_progress("the readings are kept; see them with: truewatt analyze " + printable(kept));
    };
    std::optional<Result> result;
    try {
      if (!attempt([&] { result = analyze_measurement(recorder.read(), {}); }, status) || !result) return false;
    } catch (const std::exception&) {
      keep_readings();
      throw;
    }
    history_.add(*result);
    const auto write_json = [&](std::ostream& out) { write_result_json(*result, out); };
    const std::string text = "\n" + render_result(*result, style(stderr));
    if (attempt([&] { deliver({{json_output, write_json}}, text, stderr); }, status)) return !misplacement;
    keep_readings();
    return false;
  }

  LiveOptions live_;
  HookChoice hooks_;
  HistoryNote history_;
  LaunchInfo launch_ = detect_launch();
  std::string folder_;  // that all ranks share; empty if -o names none
  std::optional<JobRank> rank_;
  std::optional<RankWorker> worker_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace truewatt
