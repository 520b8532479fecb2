#include "experiment/bench.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/device/selection.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "experiment/server_workload.hpp"
#include "live/running_work.hpp"
#include "platform/process/spawn.hpp"
#include "platform/processes.hpp"
#include "record/marks/hooks.hpp"

namespace truewatt {
namespace {

constexpr Interval kPauseS{0.3, 1};

std::vector<std::string> counted_devices(const Measurement& recording) {
  const auto reasons = select_devices(recording.devices, recording.selection, true);
  std::vector<std::string> ids;
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    if (!reasons[i]) ids.push_back(recording.devices[i].id);
  }
  return ids;
}

}  // namespace

Bench::Bench(BenchOptions options, const std::vector<std::string>& arguments, Tell tell,
             const std::vector<RequestedSettings>& later)
    : options_(std::move(options)),
      tell_(std::move(tell)),
      signals_(*options_.live.sensors.clock),
      scoped_(options_.changes_settings(), tell_) {
  options_.live.sensors.may_sleep = !options_.changes_settings();
  const bool has_marks = !options_.region.empty() || (options_.is_sweep && !options_.is_server());
  if (options_.is_server()) chat_.emplace(options_.server);
  std::vector<Warning> hook_warnings;
  if (has_marks) {
    marks_.offer_to_children();
    marks_.serve_children();
    hook_warnings = offer_hooks({});
  }
  discover();
  if (!options_.layouts.empty()) try_layouts(later);
  if (options_.live.requested.any_for_gpus()) require_own_gpus();
  if (options_.live.requested.any())
    scoped_.apply(scoped_.knobs.plan(options_.live.requested, devices_to_set(discovery_, options_.live.selection)));
  std::ranges::copy(hook_warnings, std::back_inserter(discovery_.warnings));
  recorder_ =
      std::make_unique<Recorder>(discovery_, chat_ ? std::vector{chat_->url().text, options_.server.model} : arguments,
                                 options_.live.recording(), has_marks ? marks_.get() : nullptr);
}

void Bench::discover() {
  std::optional<Discovery> found =
      open_sensors(options_.live, [&](double /*waited_s*/) { return signals_.pending() == 0; });
  if (!found) throw Error("stopped before the first trial, so there is no figure", "let it run for longer");
  discovery_ = std::move(*found);
}

/// Only making a layout proves that it fits, and a refusal should come before any waiting.
void Bench::try_layouts(std::vector<RequestedSettings> to_check) {
  require_known_gpus(discovery_, options_.live.selection);
  const std::vector<Device> devices = devices_to_set(discovery_, options_.live.selection);
  to_check.push_back(options_.live.requested);
  for (const RequestedSettings& requested : to_check) scoped_.knobs.plan(requested, devices);
  for (const MigRequest& layout : options_.layouts) scoped_.check(layout, devices);
  for (std::size_t i = 0; i < options_.layouts.size(); ++i) use_layout(i);
  discover();  // NVML asks for that after a change of mode, and the recording is to name the new instances
  if (options_.layouts.size() == 1) return;
  for (Device* device : discovery_.devices()) device->topology.mig_uuids.clear();
}

void Bench::use_layout(std::size_t index) {
  if (layout_ == index) return;
  const std::string visible =
      scoped_.apply(options_.layouts[index], devices_to_set(discovery_, options_.live.selection));
  // The first call comes before the samplers start. Later ones replace a value, which is safe beside other threads.
  ::setenv("CUDA_VISIBLE_DEVICES", visible.c_str(), 1);
  layout_ = index;
}

BenchResult Bench::conduct(const std::function<void()>& body) {
  recorder_->lead_in();
  recorder_->work_starts(::getpid());
  recorder_->keep();
  note_plan(chat_ ? Plan{.server = chat_->url().text,
                         .goal = {.most_first_token_s = options_.server.most_first_token_s,
                                  .most_per_token_s = options_.server.most_per_token_s}}
                  : Plan{.region = options_.region});
  std::exception_ptr failure;
  bool has_trials = false;
  try {
    baseline(IdleState::kBare);
    options_.show_step("");
    if (!options_.setup.empty()) run_shell_line(options_.setup, "--setup", signals_);
    if (chat_) find_server();
    if (!chat_) orphans_.emplace();
    known_others_ = others();
    body();
    recorder_->writer().note_event(event::Finished{{{context().now(), context().now()}}});
  } catch (const Stopped&) {
    signals_.clear();
    tell_("stopped; the finished trials are kept");
  } catch (const Error& error) {
    failure = std::current_exception();
    has_trials = std::ranges::any_of(subjects_, [](const Subject& subject) { return subject.trials > 0; });
    if (has_trials) tell_(error.with_remedy() + "\nThe finished trials are kept.");
  }
  recorder_->work_ended(failure ? 1 : 0);
  try {
    options_.show_step("");
    if (!options_.cleanup.empty()) run_shell_line(options_.cleanup, "--cleanup", signals_);
  } catch (const Error& error) {
    tell_(error.what());  // the trials are sound all the same
  } catch (const Stopped&) {
    tell_("--cleanup was stopped");
  }
  recorder_->finish();
  try {
    scoped_.release();
  } catch (const Error& error) {
    tell_(error.with_remedy());
    has_failed_ = true;
  }
  has_failed_ = has_failed_ || recorder_->writer().file().misplacement();
  if (failure && !has_trials) std::rethrow_exception(failure);
  return analyze_bench(recorder_->read(), {});
}

std::vector<Holding> Bench::others() const {
  if (!options_.live.selection.gpus.empty()) return {};
  const auto server = chat_ && is_this_machine(chat_->url().host) ? listener_on(chat_->url().port) : std::nullopt;
  return others_on(devices_to_set(discovery_, {}), discovery_, server ? std::vector{*server} : std::vector<pid_t>{});
}

void Bench::require_own_gpus() const {
  std::vector<Holding> found = others();
  // Once our own work has run, a process that cannot be looked up may be that: in a container, or just ended.
  std::erase_if(found, [&](const Holding& one) {
    return known_others_ &&
           (std::ranges::count(*known_others_, one.process, &Holding::process) > 0 || ancestry_of(one.process).empty());
  });
  require_known_gpus(discovery_, options_.live.selection);
  require_no_others(found, devices_to_set(discovery_, options_.live.selection));
}

Measurement Bench::recording() {
  recorder_->flush();
  return recorder_->read();
}

BenchResult Bench::result() { return analyze_bench(recording(), {}, &cache_); }

void Bench::baseline(IdleState state) {
  const double seconds = options_.protocol.idle_s;
  if (seconds == 0) return;
  // A server that runs already has its model on the device.
  if (state == IdleState::kBare && chat_ && (options_.setup.empty() || listener_on(chat_->url().port))) return;
  options_.show_step(fmt::format("idle baseline, {} ({})", name_of(state), format_duration(seconds)));
  if (state != IdleState::kBare)
    signals_.sleep(seconds / 2 + recorder_->wait_after_s(seconds));  // for clocks to come down
  recorder_->read_edge();
  const double start = context().now();
  signals_.sleep(seconds);
  recorder_->writer().note_event(event::Idle{{{start, context().now()}}, state});
  recorder_->read_edge(recorder_->wait_after_s(0));
}

void Bench::find_server() {
  options_.show_step("waiting for a first answer from " + chat_->url().text);
  prime_server(*chat_, context(), options_.setup.empty() ? 0 : std::max(options_.server.timeout_s, 600.0));
  const auto warn = [&](Warning warning) { recorder_->writer().note_warning(std::move(warning)); };
  const FoundServer server = find_server_at(chat_->url());
  if (server.remote) warn(*server.remote);
  note_plan({.model = chat_->options().model,
             .server_gpus = follow_process(server.process, discovery_, options_.live, warn)});
  baseline(IdleState::kLoaded);
}

std::vector<std::unique_ptr<Workload>> Bench::workloads(const std::vector<std::vector<std::string>>& commands) {
  if (chat_) return server_workloads(*chat_, context());
  std::vector<std::unique_ptr<Workload>> all;
  for (const auto& command : commands) all.push_back(command_workload(context(), command, options_.region));
  return all;
}

int Bench::add(std::shared_ptr<Workload> workload, std::function<void()> prepare, std::size_t layout) {
  if (!options_.layouts.empty()) {
    const std::string text = options_.layouts.at(layout).text();
    workload->parameters.values[kLayoutParameter] = text;
    workload->label = fmt::format("MIG {}, {}", text, workload->label);
    prepare = [this, layout, rest = std::move(prepare)] {
      use_layout(layout);
      if (rest) rest();
    };
  }
  const auto number = static_cast<int>(subjects_.size());
  recorder_->writer().note_event(
      event::Subject{{.subject = number}, workload->label, workload->settings, workload->parameters});
  subjects_.push_back(
      {std::move(workload), std::move(prepare), 0, subjects_.empty() ? options_.trial_s() : subjects_.back().trial_s});
  return number;
}

Goal Bench::goal() const {
  return {options_.trial_s(), static_cast<double>(options_.protocol.iterations), protocol::kIterationsWithinS};
}

void Bench::warm_up(const std::vector<int>& subjects) {
  constexpr double kLookEveryS = 1;
  const double most_s = options_.protocol.most_warm_up_s;
  Interval time{context().now(), context().now()};
  if (most_s > 0)
    options_.show_step("warming up until the temperature is steady, for at most " + format_duration(most_s));
  for (std::size_t turn = 0; time.length() < most_s; ++turn) {
    const int number = subjects[turn % subjects.size()];
    Subject& subject = subjects_[number];
    if (subject.prepare) subject.prepare();
    const double start = context().now();
    const WorkInterval stretch = subject.workload->work({std::min(kLookEveryS, most_s)}, number, -1);
    time.end = context().now();
    if (orphans_) orphans_->reap();
    const double for_steps = stretch.done.seconds / std::max(stretch.done.steps, 1.0) * goal().steps;
    const double work_s = std::max({goal().seconds, stretch.done.seconds / std::max(stretch.repeats, 1.0),
                                    for_steps <= goal().steps_within_s ? for_steps : 0});
    subject.trial_s = work_s * (time.end - start) / std::max(stretch.done.seconds, 1e-3);
    if (turn + 1 < subjects.size()) continue;
    const Measurement so_far = recording();
    if (is_warm(so_far, counted_devices(so_far), time).value_or(true)) break;
  }
  recorder_->writer().note_event(event::WarmUp{{time}});
  recorder_->read_edge(recorder_->wait_after_s(time.length()));
  plan_phase_shifts(recording(), {time.length() > 0 ? time.start : -0.1, time.end});
}

void Bench::plan_phase_shifts(const Measurement& recording, Interval warm_up) {
  const TrialStudy study = study_trial(recording, {{warm_up}}, "", {});
  for (const DeviceResult& device : study.result.devices) {
    const bool has_counter = std::ranges::any_of(study.result.channels, [&](const ChannelResult& one) {
      return one.channel.device == device.device.id && one.channel.quantity == Quantity::kEnergy && one.samples > 0;
    });
    for (const ChannelResult& channel : study.result.channels) {
      // Without a counter, a later trial may well use another power channel than this stretch did.
      const bool may_be_used = channel.channel.device == device.device.id && device.in_total && !has_counter;
      if (may_be_used && is_part_time(&channel)) shift_period_s_ = std::max(shift_period_s_, channel.model.period_s);
    }
  }
  std::size_t& shifts = options_.protocol.phase_shifts;
  is_part_time_ = shift_period_s_ > 0;
  if (shifts == 0) shifts = is_part_time_ ? protocol::kPhaseShifts : 1;
  if (shift_period_s_ == 0) shift_period_s_ = 0.1;
}

/// The parts of a trial do equal work, and start at evenly spread phases of the sensor's period.
void Bench::trial(int number) {
  Subject& subject = subjects_[number];
  if (subject.prepare) subject.prepare();
  signals_.sleep(std::uniform_real_distribution(kPauseS.start, kPauseS.end)(random_));
  recorder_->read_edge();
  const auto parts = static_cast<double>(subject.workload->can_pause() ? options_.protocol.phase_shifts : 1);
  const double origin = context().now();
  Interval time{kForever, 0};
  Done done;
  do {
    Goal each =
        Goal{(goal().seconds - done.seconds) * (parts > 1 ? 1.02 : 1), goal().steps - done.steps, goal().steps_within_s}
            .share(1 / parts);
    for (int part = 0; part < static_cast<int>(parts); ++part) {
      const double phase = origin + shift_period_s_ * part / parts - context().now();
      if (time.end > 0) signals_.sleep(phase - shift_period_s_ * std::floor(phase / shift_period_s_));
      const WorkInterval stretch = subject.workload->work(each, number, subject.trials);
      recorder_->writer().note_event(
          event::Work{{stretch.time, number, subject.trials}, stretch.iterations, stretch.output_tokens});
      each = {.repeats = stretch.repeats};
      time = {std::min(time.start, stretch.time.start), stretch.time.end};
      done = {done.seconds + stretch.done.seconds, done.steps + stretch.done.steps};
    }
  } while (subject.workload->can_pause() && !goal().is_met(done));
  const double tail_s = recorder_->wait_after_s(time.length());
  recorder_->read_edge(tail_s);
  if (const auto warning = left_running(orphans_ ? orphans_->names_of_living() : "")) {
    if (!std::exchange(has_left_running_, true)) recorder_->writer().note_warning(*warning);
  }
  recorder_->writer().note_event(
      event::Trial{{time, number, subject.trials++}, parts > 1 ? static_cast<int>(parts) : 0, tail_s});
  subject.trial_s = context().now() - origin;
}

/// Any jitter in the work upsets the even spread of phases, so a part-time sensor can need more than four trials.
bool Bench::phases_need_more_trials() {
  constexpr double kWantedSpread = 0.015;
  constexpr std::size_t kMostTrials = 12;
  if (!is_part_time_ || options_.protocol.trials != protocol::kTrials) return false;
  return std::ranges::any_of(result().benchmarks, [](const Benchmark& one) {
    if (!one.per_iteration || one.trials.size() >= kMostTrials || one.trials.front().phase_shifts == 0) return false;
    return one.per_iteration->gross.independent_j() > kWantedSpread * one.per_iteration->gross.best_j();
  });
}

bool Bench::wants_more_trials(double started) {
  const Protocol& asked = options_.protocol;
  if (!asked.precision) return phases_need_more_trials();
  double reach = 0;
  double lasting = 0;  // what no number of trials takes away
  std::size_t trials = 0;
  for (const Benchmark& benchmark : result().benchmarks) {
    if (!benchmark.per_iteration) return false;
    const Energy gross = benchmark.per_token.value_or(*benchmark.per_iteration).gross;
    reach = std::max(reach, gross.max_deviation_j() / gross.best_j());
    ErrorSums rest = gross.budget.sums();
    rest.independent_j = 0;
    lasting = std::max(lasting, combine(rest).longer_j() / gross.best_j());
    trials = benchmark.trials.size();
  }
  if (trials < 2) return true;
  if (reach <= *asked.precision) return false;
  options_.show_step(fmt::format("the interval is \u00b1{}% so far", significant(100 * reach, 2)));
  if (lasting < *asked.precision && context().now() - started < asked.most_s) return true;
  recorder_->writer().note_warning(
      {WarningCode::kImprecise, "",
       fmt::format("\u00b1{:g}% was asked for, and \u00b1{}% reached", 100 * *asked.precision,
                   significant(100 * reach, 2)),
       lasting < *asked.precision
           ? "allow a longer --max-time"
           : "more trials do not shrink the sensor's error; try a longer --trial-time, or truewatt characterize"});
  return false;
}

void Bench::run_trials(std::vector<int> subjects) {
  const double started = context().now();
  const std::size_t least = options_.protocol.trials;
  for (std::size_t round = 0; round < least || wants_more_trials(started); ++round) {
    std::ranges::shuffle(subjects, random_);
    for (const int number : subjects) {
      double left_s = 0;
      for (const int other : subjects)
        left_s += (subjects_[other].trial_s + kPauseS.middle()) *
                  (static_cast<double>(std::max(least, round + 1)) - subjects_[other].trials);
      options_.show_step(
          fmt::format("trial {} of {}{}; about {:.0f} s to go", round + 1, std::max(least, round + 1),
                      subjects_.size() > 1 ? " of " + shortened(subjects_[number].workload->label, 50) : "", left_s));
      trial(number);
    }
  }
}

}  // namespace truewatt
