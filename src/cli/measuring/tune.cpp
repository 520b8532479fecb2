#include <fmt/format.h>

#include "analysis/measurement_analysis.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/measuring/history_note.hpp"
#include "cli/measuring/killed_runs.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "live/job_rank.hpp"
#include "platform/process/child.hpp"
#include "record/launch.hpp"
#include "record/marks/hooks.hpp"
#include "record/marks/mark_memory.hpp"
#include "report/receipt_report.hpp"
#include "tune/live/live_plant.hpp"
#include "tune/live/steering.hpp"
#include "tune/live/team.hpp"
#include "tune/simulation.hpp"

namespace truewatt {
namespace {

/// A rank that takes its settings from rank 0.
class Following final : public Controller {
 public:
  Following(TeamMember member, Recorder& recorder, MarkCollector& marks, const CountedPower& power)
      : member_(std::move(member)), recorder_(recorder), marks_(marks), power_(power) {}
  double steer() override {
    marks_.collect();
    member_.follow(recorder_.now(), power_.joules());
    return 0.02;
  }

 private:
  TeamMember member_;
  Recorder& recorder_;
  MarkCollector& marks_;
  const CountedPower& power_;
};

class Tune final : public Command {
 public:
  Tune() : Command("tune", "Save energy while a command runs, within a limit on its slowdown", Tail::kAnywhere) {
    Option& limit = options.number(
        "--max-slowdown", "P", "How much longer the whole run may take, such as 5%", 0, 100,
        [&](double percent) { goal_.most_slowdown = percent / 100; }, "%");
    limit.take = [take = limit.take](const std::string& text) {
      if (const double bare = parse_number(text).value_or(0); bare > 0 && bare < 1)
        throw UsageError("--max-slowdown " + quote(text) + " could be a fraction or a percentage",
                         fmt::format("write {:g}% or {:g}%", 100 * bare, bare));
      take(text);
    };
    options.text("--region", "NAME", "The region that is one step; by default one that repeats", goal_.region);
    options.flag("--torch", "Mark the steps of PyTorch", hooks_.torch);
    options.text("--tokens-from", "URL", "Follow the token counters of vLLM, SGLang or llama.cpp", goal_.tokens_from)
        .excludes = "--region";
    options
        .duration("--max-ttft", "The limit on the server's p99 time to the first token",
                  [&](double s) { goal_.latency.first_token_s = s; })
        .needs = "--tokens-from";
    options
        .duration("--max-tpot", "The limit on its p99 time per output token",
                  [&](double s) { goal_.latency.per_token_s = s; })
        .needs = "--tokens-from";
    options.choice("--knob", "KIND", "What may be moved; by default the cap, and then the clock",
                   {"any", "power", "clock"}, [&](std::size_t i) { knob_ = static_cast<KnobChoice>(i); });
    options.flag("--dry-run", "Show what would be tried", dry_run_);
    bind_as_root(options);
    bind_live(options, live_);
    history_.bind(options);
    bind_json({OutputKind::kTune});
  }

  int act(const Words& command) override {
    if (!goal_.most_slowdown && !goal_.latency.any() && !dry_run_)
      throw UsageError("there is no limit to tune within", "give one such as --max-slowdown 5%");
    const bool is_simulated = !live_.sensors.simulate.empty();
    if (command.empty() && !dry_run_ && !is_simulated)
      throw UsageError("there is no command to tune",
                       "write it after --; or to see it work with no GPU, add --simulate a100");
    if (is_simulated && !live_.record.output.empty())
      throw UsageError("a simulated card's time is its own, so there is no recording", "leave out -o");
    if (is_simulated && knob_ == KnobChoice::kClock)
      throw UsageError("a simulated card has a power cap, and no clock", "leave out --knob");
    if (launch_.has_fellows() && !dry_run_ && (!is_job_folder(live_.record.output) || launch_.ranks == 0))
      throw UsageError(
          "this is one rank of several, which must be tuned together",
          "give all ranks one folder with -o DIR/; on one node, you can also put truewatt tune before the launcher");
    check_outputs(live_.record.output, live_.record.force);
    live_.sensors.may_sleep = false;
    if (dry_run_) return show_plan();
    const Words made_up{"a made-up job"};
    if (launch_.rank.value_or(0) == 0)
      history_.begin(RunKind::kTune, command.empty() ? made_up : command, live_.record.output);
    if (command.empty()) {
      report(made_up, tune_simulated(example_job(live_.sensors.simulate), goal_.most_slowdown.value_or(0)), 0);
      return 0;
    }
    MarkMemory marks;
    marks.offer_to_children();
    hook_warnings_ = offer_hooks(hooks_);
    Child child(command);
    try {
      return is_simulated ? tune_on_simulated_card(command, child, marks) : tune_live(command, child, marks);
    } catch (const ExecError& error) {
      print_error(error);
      return error.status;
    }
  }

 private:
  int show_plan() {
    if (!live_.sensors.simulate.empty()) {
      const SimulatedCommand simulated(live_.sensors.simulate);
      print(stdout,
            fmt::format("sim0: power limit {:g} W, and from there down to {}  [SIMULATED]\n", simulated.cards.found_w(),
                        simulated.cards.describe(simulated.cards.deepest()).setting));
    } else if (const auto discovery = open_sensors(live_, [](double) { return true; })) {
      Knobs knobs;
      print(stdout, ladders_of(devices_to_set(*discovery, live_.selection), *discovery, knobs).describe());
    }
    print(stdout,
          "These would be tried from the top once steps repeat, and all would be put back when the command ends.\n");
    return 0;
  }

  Ladders ladders_of(std::vector<Device> devices, const Discovery& discovery, Knobs& knobs) const {
    if (!discovery.sources.empty()) spare_busy_gpus(devices, discovery, live_, print_progress);
    Ladders ladders(std::move(devices), knob_, knobs);
    if (ladders.describe().empty() && !launch_.has_fellows())
      throw Error("there is no GPU or CPU here whose cap or clock could be lowered", "see truewatt sensors");
    // Those that another rank samples are that one's to set.
    std::erase_if(ladders.devices, [&](const Device& one) { return discovery.find(one.id) == nullptr; });
    return {std::move(ladders.devices), knob_, knobs};
  }

  static Ending run_steered(Child& child, Controller& controller, const std::function<void()>& started,
                            const std::function<void(const Error&)>& failed) {
    child.start();
    started();
    const std::jthread steerer = steer_in_background(controller, failed);
    return child.wait();
  }

  int tune_on_simulated_card(const Words& command, Child& child, MarkMemory& marks) {
    marks.serve_children();
    SimulatedCommand simulated(live_.sensors.simulate);
    RecordingWriter scratch("", false, {});
    MarkCollector collector(marks.get(), {}, scratch);
    const std::int64_t zero_ns = now_ns();
    Steering steering(
        goal_, simulated.cards, collector,
        [&](std::int64_t ns) { return simulated.simulated_time(static_cast<double>(ns - zero_ns) * 1e-9); },
        print_progress);
    const int status = run_steered(
                           child, steering, [] {}, print_error)
                           .status;
    Receipt receipt = steering.finish(simulated.cards.joules());
    receipt.simulated = true;
    receipt.counted = {"sim0"};
    receipt.truth = {1 - simulated.cards.joules() / (simulated.untuned_s * simulated.response.points.back().watts),
                     simulated.cards.now() / simulated.untuned_s - 1};
    child.reap();
    report(command, std::move(receipt), status);
    return status;
  }

  int tune_live(const Words& command, Child& child, MarkMemory& marks) {
    const std::string folder = live_.record.output;
    std::optional<JobRank> rank;
    if (is_job_folder(folder)) rank.emplace(live_, launch_);
    ScopedSettings scoped(true, print_progress);
    marks.serve_children();
    print(stderr, describe_killed_runs(Killed::kNew));
    const auto keep_waiting = [](double) { return Child::pending_stop() == 0; };
    std::optional<Discovery> discovery =
        rank ? rank->open_share_of_sensors(keep_waiting) : open_sensors(live_, keep_waiting);
    if (!discovery) return 128 + Child::pending_stop();
    std::ranges::copy(hook_warnings_, std::back_inserter(discovery->warnings));
    Ladders ladders =
        ladders_of(rank ? rank->settable() : devices_to_set(*discovery, live_.selection), *discovery, scoped.knobs);
    CountedPower power(*discovery, ladders.devices);
    Recorder recorder(*discovery, command, live_.recording(), nullptr,
                      [&](const auto& samples) { power.add(samples); });
    LivePlant own(std::move(ladders), scoped, power, [&] { recorder.show_samples(); });
    MarkCollector collector(marks.get(), discovery->gpus, recorder.writer());
    recorder.lead_in();
    if (rank) rank->wait_for_start();
    std::optional<Team> team;
    std::optional<Steering> steering;
    std::optional<Following> following;
    if (launch_.has_fellows() && launch_.rank > 0) {
      following.emplace(TeamMember(own, folder, launch_.rank.value_or(0)), recorder, collector, power);
    } else {
      Plant& plant = launch_.has_fellows() ? static_cast<Plant&>(team.emplace(own, folder, launch_)) : own;
      steering.emplace(
          goal_, plant, collector,
          [&](std::int64_t ns) { return static_cast<double>(ns - recorder.start_ns()) * 1e-9; }, print_progress);
    }
    if (const int signal = Child::pending_stop()) return 128 + signal;
    recorder.show_samples();
    recorder.work_starts(child.process());
    power.start(recorder.start_ns());
    const Ending ending = run_steered(
        child, steering ? static_cast<Controller&>(*steering) : following.value(), [&] { recorder.keep(); },
        [&](const Error& error) {
          print_error(error);
          try {
            scoped.release();
          } catch (const Error& more) {
            print_error(more);
          }
        });
    recorder.work_ended(ending.status);
    if (ending.stop_signal != 0) recorder.writer().note_run_fact("stop_signal", ending.stop_signal);
    if (rank) rank->ranks().work_ended();
    recorder.show_samples();
    std::optional<Receipt> receipt;
    if (steering) receipt = steering->finish(power.joules() + (team ? team->others_joules() : 0));
    collector.finish(now_ns());
    team.reset();
    scoped.release();
    recorder.finish();
    if (rank) rank->ranks().recording_ended();
    child.reap();
    if (!receipt) return ending.status;
    std::tie(receipt->counted, receipt->boundary) = std::tie(power.counted, power.boundary);
    if (launch_.has_fellows()) receipt->counted.push_back(fmt::format("those of {} more rank(s)", launch_.ranks - 1));
    if (!launch_.has_fellows()) receipt->result = total_of(recorder.read());
    report(command, std::move(*receipt), ending.status);
    return recorder.writer().file().misplacement() ? kRunFailure : ending.status;
  }

  /// The receipt is worth having without it.
  static std::optional<Result> total_of(Measurement recording) try {
    recording.regions = {};
    return analyze_measurement(recording, {});
  } catch (const Error& error) {
    print_error(error);
    return std::nullopt;
  }

  void report(const Words& command, Receipt receipt, int status) const {
    history_.add(receipt, status);
    if (!receipt.limit_options.empty() && !receipt.simulated)
      receipt.apply = "sudo truewatt limit " + receipt.limit_options + " -- " + masked_shell_line(command);
    for (const Warning& warning : receipt.result ? receipt.result->warnings : hook_warnings_) {
      if (warning.code != WarningCode::kPowerBound) receipt.warnings.push_back(warning);
    }
    deliver({{json_output, [&](std::ostream& out) { write_receipt_json(receipt, out); }}},
            "\n" + render_receipt(join(mask_secrets(command), " "), receipt, style_for(stderr)), stderr);
  }

  LiveOptions live_;
  TuneGoal goal_;
  HookChoice hooks_;
  HistoryNote history_;
  KnobChoice knob_ = KnobChoice::kAny;
  bool dry_run_ = false;
  LaunchInfo launch_ = detect_launch();
  std::vector<Warning> hook_warnings_;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<Tune>(); }

}  // namespace truewatt
