#include "record/recorder.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include "core/base/error.hpp"
#include "platform/host.hpp"
#include "platform/process/child.hpp"
#include "store/profile.hpp"

namespace truewatt {
namespace {

using namespace std::chrono_literals;

/// A kill loses at most what came since the last commit, and a commit takes some time itself.
constexpr auto kCommitEvery = 700ms;

/// Devices keep their order, and so can still be told apart.
void make_anonymous(RecordingHead& head) {
  if (head.host.launch.ranks > 1 || head.host.launch.rank > 0)
    throw UsageError("--anonymous would make the nodes of a job look like one", "leave it out, or record one process");
  head.host.name = "host";
  head.host.launch = {};
  for (Device& device : head.devices) {
    DeviceIdentity& identity = device.identity;
    identity = {
        .local_key = "host-" + device.id, .pci_address = identity.pci_address, .nvml_index = identity.nvml_index};
    device.topology.mig_uuids.clear();
    if (device.left_out && device.left_out->reason == Exclusion::Reason::kHidden) device.left_out->other = "a variable";
  }
}

RecordingHead head_of(const Discovery& discovery, std::vector<std::string> arguments, const RecordOptions& options,
                      bool unhurried) {
  RecordingHead head{.host = this_host(),
                     .arguments = std::move(arguments),
                     .warnings = discovery.warnings,
                     .selection = options.selection};
  head.host.launch = options.launch;
  head.host.clock = options.clock;
  head.simulated = std::ranges::count(head.warnings, WarningCode::kSimulated, &Warning::code) > 0;
  for (const auto& source : discovery.sources) {
    std::ranges::copy(source->devices, std::back_inserter(head.devices));
    for (Channel channel : source->channels) {
      if (unhurried) channel.poll_s = std::max(channel.poll_s, unhurried_poll_s(*source, discovery.sources));
      head.channels.push_back(std::move(channel));
    }
  }
  std::ranges::copy(discovery.unread, std::back_inserter(head.devices));
  if (options.anonymous) make_anonymous(head);
  return head;
}

double catch_up_s(const Channel& channel) {
  constexpr double kSlowestUsualS = 1.2;
  const bool is_quick = channel.quantity == Quantity::kInstantPower || channel.quantity == Quantity::kEnergy;
  const double own = !channel.model.candidates.empty() ? channel.model.candidates.front().catch_up_s()
                     : is_quick                        ? 0.2
                                                       : kSlowestUsualS;
  const double fetch_s = channel.quantity == Quantity::kSampledPower ? 0.05 : 0;
  return own + fetch_s + std::min(channel.poll_s, 0.05) + 0.005;
}

/// Each device's quickest channel is always waited for. A slower one is too, unless that would take many times as
/// long as the work itself did.
double tail_s(const std::vector<std::shared_ptr<Source>>& sources, double work_s) {
  constexpr double kMostWaitPerWork = 12;
  std::map<std::string, double> quickest;
  double tail = 0;
  for (const auto& source : sources) {
    for (std::size_t i = 0; i < source->channels.size(); ++i) {
      if (source->poll_classes[i] != PollClass::kFast || !source->is_waited_for()) continue;
      const double wait = catch_up_s(source->channels[i]);
      if (wait > kLongestCatchUpS) continue;
      double& least = quickest.try_emplace(source->channels[i].device, wait).first->second;
      least = std::min(least, wait);
      if (wait <= kMostWaitPerWork * work_s) tail = std::max(tail, wait);
    }
  }
  for (const auto& entry : quickest) tail = std::max(tail, entry.second);
  return tail;
}

void apply_profile(const std::vector<ProfileEntry>& profile, const Device& device, Source& source, bool polls_only) {
  for (Channel& channel : source.channels) {
    const ProfileEntry* entry =
        channel.device == device.id && !is_status(channel.quantity) ? find_entry(profile, channel) : nullptr;
    if (entry == nullptr) continue;
    if (!polls_only) channel.model = entry->prior;
    channel.poll_s = std::max(channel.poll_s, entry->safe_read_interval_s.value_or(0));
  }
}

}  // namespace

void prepare_sources(Discovery& discovery, std::optional<double> rate_hz) {
  for (const auto& source : discovery.sources) {
    std::vector<std::pair<const Device*, std::vector<ProfileEntry>>> profiles;
    for (const Device& device : source->devices) {
      const std::string path = local_profile_path(device);
      if (std::error_code ignored; path.empty() || !std::filesystem::exists(path, ignored)) continue;
      try {
        profiles.emplace_back(&device, read_profile(path));
      } catch (const Error& error) {
        discovery.warnings.push_back({WarningCode::kModelMismatch, device.id,
                                      std::string("its saved profile is not used: ") + error.what(),
                                      "delete it, or run truewatt characterize again"});
      }
    }
    for (const auto& [device, profile] : profiles) apply_profile(profile, *device, *source, false);
    plan_polls(*source, rate_hz);
    for (const auto& [device, profile] : profiles) apply_profile(profile, *device, *source, true);
  }
}

Recorder::Recorder(const Discovery& discovery, std::vector<std::string> arguments, const RecordOptions& options,
                   const marks::Memory* marks, Watcher watcher)
    : clock_(*discovery.clock),
      sources_(discovery.sources),
      writer_(options.output, options.force,
              head_of(discovery, std::move(arguments), options, marks != nullptr && !options.rate_hz)),
      marks_(marks, discovery.gpus, writer_),
      has_marks_(marks != nullptr),
      watcher_(std::move(watcher)) {
  sampler_.emplace(discovery, !options.rate_hz, options.core);
  sampler_->set_unhurried(has_marks_ && !options.rate_hz);
}

Recorder::~Recorder() { stop_committing(); }

void Recorder::wait_for_edge(std::int64_t since_ns, double least_s) const {
  constexpr double kPastHurryS = 2;  // from then on, Ctrl-C ends the wait
  clock_.sleep(std::min(least_s, kPastHurryS) - clock_.seconds_since(since_ns));
  const auto waited_s = [&] { return clock_.seconds_since(since_ns); };
  while ((waited_s() < least_s || !sampler_->edge_is_settled(waited_s() - least_s)) &&
         (waited_s() < kPastHurryS || Child::pending_stop() == 0))
    clock_.sleep(0.002);
}

void Recorder::lead_in() {
  double period = 0.08;  // enough for a quick counter to show idle power
  for (const auto& source : sources_) {
    const bool has_ring = std::ranges::count(source->channels, Quantity::kSampledPower, &Channel::quantity) > 0;
    for (const Channel& channel : source->channels) {
      if (!is_status(channel.quantity) && source->is_waited_for() &&
          (!has_ring || channel.quantity == Quantity::kSampledPower))
        period = std::max(period, expected_period_s(channel));
    }
  }
  wait_for_edge(zero_ns_, std::min(period, 2.0) + 0.025);
}

void Recorder::work_starts(pid_t process) {
  sampler_->end_edge();
  for (const auto& source : sources_) {
    if (process != 0) source->command_started(process);
  }
  start_ns_ = clock_.now_ns();
  const std::int64_t wall_ns = wall_now_ns();
  writer_.note_run_fact("start_ns", start_ns_);
  writer_.note_run_fact("wall_start_us", wall_ns / 1000);
}

void Recorder::keep() {
  committer_ = std::thread([this] { commit_regularly(); });
  if (has_marks_) collector_ = std::thread([this] { collect_regularly(); });
}

bool Recorder::collect() {
  const std::lock_guard lock(marks_mutex_);
  return marks_.collect();
}

void Recorder::show_samples() {
  const std::lock_guard lock(shown_mutex_);
  std::vector<RawSample> samples = sampler_->take();
  if (watcher_) watcher_(samples);
  if (shown_.empty()) return shown_.swap(samples);
  shown_.insert(shown_.end(), samples.begin(), samples.end());
}

std::vector<RawSample> Recorder::take_samples() {
  show_samples();
  const std::lock_guard lock(shown_mutex_);
  return std::exchange(shown_, {});
}

void Recorder::commit() {
  const std::lock_guard lock(commit_mutex_);
  const std::int64_t now = clock_.now_ns();
  writer_.keep();
  writer_.commit(take_samples());
  committed_ns_ = now;
}

void Recorder::catch_up(std::int64_t end_ns, double work_s) {
  constexpr double kCounterReadS = 1.2;  // by then a sparse counter has been read anyway
  const double wait_s = tail_s(sources_, work_s);
  {
    const std::lock_guard lock(commit_mutex_);
    if (static_cast<double>(committed_ns_ - end_ns) * 1e-9 > std::max(wait_s, kCounterReadS)) return;
  }
  read_edge(wait_s - clock_.seconds_since(end_ns));
  flush();
}

void Recorder::read_edge(double least_s) {
  sampler_->begin_edge();
  wait_for_edge(clock_.now_ns(), std::max(least_s, 0.0));
  sampler_->end_edge();
}

void Recorder::flush() {
  collect();
  commit();
}

double Recorder::wait_after_s(double work_s) const { return tail_s(sources_, work_s); }

// On a thread of its own, so that a slow disk costs no marks. A ring holds 130 ms of a million marks a second.
void Recorder::collect_regularly() {
  std::unique_lock lock(mutex_);
  for (bool in_use = false; !stop_asked_.wait_for(lock, in_use ? 25ms : 100ms, [&] { return stopping_; });) {
    lock.unlock();
    in_use = collect();
    if (in_use) sampler_->set_unhurried(false);
    lock.lock();
  }
}

void Recorder::commit_regularly() {
  std::unique_lock lock(mutex_);
  do {
    lock.unlock();
    try {
      commit();
    } catch (const std::exception&) {
      // Not even memory would take it. The user's job goes on, and the writer holds the samples for the next commit.
    }
    lock.lock();
  } while (!stop_asked_.wait_for(lock, kCommitEvery, [&] { return stopping_; }));
}

void Recorder::stop_committing() {
  if (!committer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_asked_.notify_all();
  committer_.join();
  if (collector_.joinable()) collector_.join();
}

void Recorder::work_ended(int exit_status) {
  end_ns_ = all_ended_ns_ = clock_.now_ns();
  for (const auto& source : sources_) writer_.note_device_labels(source->devices.front().id, source->command_ended());
  sampler_->begin_edge();
  writer_.note_run_fact("end_ns", end_ns_);
  writer_.note_run_fact("exit_status", exit_status);
}

void Recorder::settle() {
  wait_for_edge(end_ns_, tail_s(sources_, static_cast<double>(end_ns_ - start_ns_) * 1e-9));
  {
    const std::lock_guard lock(marks_mutex_);
    marks_.finish(end_ns_);
  }
  commit();
}

void Recorder::outlast(const std::function<void()>& wait) {
  sampler_->end_edge();
  wait();
  all_ended_ns_ = clock_.now_ns();
  sampler_->begin_edge();
}

void Recorder::finish() {
  wait_for_edge(all_ended_ns_, tail_s(sources_, static_cast<double>(all_ended_ns_ - start_ns_) * 1e-9));
  stop_committing();
  marks_.finish(end_ns_);
  writer_.keep();
  const std::vector<RawSample> rest = take_samples();
  sampler_.reset();
  sources_.clear();
  writer_.finish(rest);
}

}  // namespace truewatt
