#include "live/running_work.hpp"

#include <fmt/format.h>

#include "platform/processes.hpp"
#include "store/recording_format.hpp"

namespace truewatt {

FoundServer find_server_at(const Url& url) {
  const bool is_here = is_this_machine(url.host);
  FoundServer server{is_here ? listener_on(url.port).value_or(0) : 0};
  const std::string program = program_of(server.process);
  const bool is_tunnel = program == "ssh" || program == "kubectl";
  if (!is_here || is_tunnel) {
    server.remote = {WarningCode::kRemoteServer, url.text,
                     fmt::format("the server is not on the measured machine{}, so this is the energy of its client",
                                 is_tunnel ? " (" + program + " forwards the port)" : ""),
                     "run truewatt where the server runs"};
  }
  return server;
}

std::vector<std::string> follow_process(pid_t process, const Discovery& discovery, const LiveOptions& options,
                                        const std::function<void(Warning)>& warn) {
  const std::vector<pid_t> family = process != 0 ? process_tree(process) : std::vector<pid_t>{};
  std::vector<std::string> used;
  int gpus = 0;
  for (const auto& source : discovery.sources) {
    if (process != 0) source->command_started(process);
    gpus += source->devices.front().kind == DeviceKind::kGpu ? 1 : 0;
    const auto is_its = [&](const ProcessUse& use) { return std::ranges::count(family, use.process) > 0; };
    if (std::ranges::any_of(source->processes(), is_its)) used.push_back(source->devices.front().id);
  }
  if (used.empty() && gpus > 0 && options.sensors.simulate.empty() && options.selection.gpus.empty())
    warn({WarningCode::kAmbiguousDevices, "", "it is not known which GPUs the work uses, so all are counted",
          "choose with --gpu"});
  return used;
}

void choose_gpus_of(pid_t process, Discovery& discovery, LiveOptions& options) {
  const auto used = follow_process(process, discovery, options,
                                   [&](Warning warning) { discovery.warnings.push_back(std::move(warning)); });
  if (options.selection.leaves_gpus_open()) options.selection.gpus = used;
}

void join_work(Recorder& recorder) {
  recorder.lead_in();
  recorder.work_starts(0);
  recorder.writer().note_run_fact(kJoinedFact, 1);
  recorder.keep();
}

}  // namespace truewatt
