#include <fmt/format.h>

#include <future>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "cli/measuring/watching_command.hpp"
#include "core/base/units.hpp"
#include "live/neighbours.hpp"
#include "live/running_work.hpp"
#include "llm/token_counters.hpp"
#include "platform/process/stop_signals.hpp"
#include "platform/processes.hpp"

namespace truewatt {
namespace {

/// Until `end` is ready, and once more. What a failed read misses is in the next one.
void count_tokens(TokenCounters& counters, Recorder& recorder, const std::future<void>& end) {
  constexpr std::chrono::milliseconds kEvery(500);
  std::optional<double> last;
  std::optional<double> ended;
  const auto is_late = [&] {
    if (!ended && end.wait_for(std::chrono::seconds(0)) == std::future_status::ready) ended = recorder.now();
    return ended && recorder.now() > *ended + 1;
  };
  for (bool is_last = false; !is_last; end.wait_for(kEvery)) {
    is_late();
    is_last = ended.has_value();
    try {
      event::Counted counted = counters.read(is_late).counted;
      const double now = recorder.now();
      counted.time = {last.value_or(now), now};
      if (!std::exchange(last, now)) counted.tokens = {};
      recorder.writer().note_event(counted);
    } catch (const Error&) {
      continue;
    }
  }
  if (!last) recorder.writer().note_event(event::Counted{});
}

class Record final : public WatchingCommand {
 public:
  Record() : WatchingCommand("record", "Measure work that is already running, until a time, its end or Ctrl-C") {
    options.count("--pid", "Stop when this process ends, and count the GPUs that it holds", 1, 1U << 22U, process_);
    options.duration("--duration", "Stop after this long, such as 10min", duration_s_);
    options.text("--tokens-from", "URL", "Give energy per token, from the counters of vLLM, SGLang or llama.cpp",
                 server_);
    bind_live(options, live_);
    bind_json({OutputKind::kResult});
    bind_verbose();
  }

  int act(const Words& /*tail_words*/) override {
    check_outputs(live_.record.output, live_.record.force);
    const auto process = static_cast<pid_t>(process_);
    if (process != 0 && !is_running(process))
      throw Error(fmt::format("there is no process {}", process), "find its number with pgrep or nvidia-smi");
    const StopSignals signals;
    std::optional<TokenCounters> counters;
    if (!server_.empty()) counters.emplace(server_);
    print(stderr, describe_killed_runs(Killed::kNew));
    std::optional<Discovery> discovery =
        open_sensors(live_, [&](double /*waited_s*/) { return signals.pending() == 0; });
    if (!discovery) throw Error("stopped before the first reading, so there is no figure", "let it run for longer");
    const FoundServer server = counters ? find_server_at(counters->url()) : FoundServer{};
    if (server.remote) discovery->warnings.push_back(*server.remote);
    if (process != 0 || counters) choose_gpus_of(process != 0 ? process : server.process, *discovery, live_);

    Words subject{"record"};
    if (process != 0) subject.push_back(fmt::format("{} ({})", program_of(process), process));
    if (counters) subject.push_back(counters->url().text);
    Recorder recorder(*discovery, subject, live_.recording());
    std::optional<Neighbours> neighbours;
    if (process != 0) neighbours.emplace(*discovery, recorder, process);
    join_work(recorder);
    if (neighbours) neighbours->work_starts();
    print_progress(fmt::format("recording{}{}; Ctrl-C ends it",
                               duration_s_ < kForever ? " for " + format_duration(duration_s_) : "",
                               process != 0 ? fmt::format(" while process {} runs", process) : ""));
    std::promise<void> end;
    std::future<void> counting;
    if (counters)
      counting =
          std::async(std::launch::async, count_tokens, std::ref(*counters), std::ref(recorder), end.get_future());
    constexpr double kLookEveryS = 0.02;
    while (signals.pending() == 0 && recorder.now() < duration_s_ && (process == 0 || is_running(process)))
      Clock::system().sleep(std::min(kLookEveryS, duration_s_ - recorder.now()));
    end.set_value();
    if (counting.valid()) counting.get();
    recorder.work_ended(0);
    neighbours.reset();
    signals.clear();
    return conclude(recorder);
  }

 private:
  LiveOptions live_;
  std::size_t process_ = 0;
  double duration_s_ = kForever;
  std::string server_;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<Record>(); }

}  // namespace truewatt
