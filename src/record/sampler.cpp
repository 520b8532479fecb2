#include "record/sampler.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <limits>
#include <map>
#include <mutex>
#include <span>
#include <thread>

namespace truewatt {
namespace {

constexpr std::int64_t kMillisecond = 1'000'000;
constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max() / 2;
constexpr double kShortestDefaultPollS = 0.005;
/// Polls in step with the ticks would always miss them by the same amount, so they run a little off the beat.
constexpr double kOffBeat = 0.9618;
constexpr std::int64_t kLockOnPollNs = 4'300'000;
constexpr std::int64_t kLockOnForNs = 1000 * kMillisecond;
constexpr std::int64_t kSlowReadNs = 2 * kMillisecond;
constexpr std::int64_t kHungReadNs = 40 * kMillisecond;

std::atomic<bool> threads_left_behind = false;

std::int64_t to_ns(double seconds) { return std::llround(seconds * 1e9); }

/// After a sleep the caches are cold, and each call into the C library costs about as much as a poll's own work.
/// The lock is nearly never contended, so it is taken inline.
class LightLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

/// One source's schedule.
struct Task {
  std::shared_ptr<Source> source;
  int first_channel = 0;
  std::array<std::int64_t, kPollClasses> interval_ns{kNever, kNever, kNever, kNever};
  std::array<std::int64_t, kPollClasses> due_ns{kNever, kNever, kNever, kNever};
  std::int64_t period_ns = kNever;
  PollClass lane = PollClass::kFast;  // tasks of one lane start on one thread
  int thread = 0;
  std::int64_t reading_since_ns = 0;  // 0 while it is not being read
  int slow_reads = 0;
  std::int64_t shortest_ns = 0;
  std::int64_t unhurried_ns = 0;      // between fast reads, while nothing needs their detail
  std::vector<std::int64_t> news_ns;  // per channel, for a source with a timeout: when its last sample was measured

  // Of the sparse counter, within the present edge.
  std::int64_t last_count = RawSample::kFailed;
  int updates = 0;
  bool settled = false;
};

}  // namespace

struct Sampler::Shared : std::enable_shared_from_this<Shared> {
  explicit Shared(Clock& its_clock) : clock(its_clock) {}

  Clock& clock;
  LightLock mutex;
  std::condition_variable_any changed;
  std::vector<Task> tasks;
  std::vector<RawSample> samples;
  std::int64_t lock_on_until_ns = 0;
  int edges = 1;
  bool in_edge = true;
  bool unhurried = false;
  bool stopping = false;
  int threads_started = 0;
  int threads_running = 0;
  std::int64_t first_ns = clock.now_ns();
  std::int64_t edge_ns = first_ns;
  std::optional<int> core;

  int start_thread() {
    ++threads_running;
    std::thread([self = shared_from_this(), id = threads_started] { self->run(id); }).detach();
    return threads_started++;
  }

  void pin() const {
    if (!core) return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(*core, &only);
    ::sched_setaffinity(0, sizeof only, &only);
  }

  /// Moves the other sources away from one that hangs, for as long as any share a thread.
  void watch() {
    pin();
    const auto shares = [&](const Task& task) { return std::ranges::count(tasks, task.thread, &Task::thread) > 1; };
    std::unique_lock lock(mutex);
    while (!stopping && std::ranges::any_of(tasks, shares)) {
      changed.wait_for(lock, std::chrono::nanoseconds(2 * kHungReadNs));
      if (!stopping) rescue_from_hung_reads();
    }
    --threads_running;
    changed.notify_all();
  }

  /// Makes the reads that are due on this thread, moves `now` past them, and returns when the next is due.
  std::int64_t tick(int id, std::int64_t& now, std::vector<RawSample>& read, std::unique_lock<LightLock>& lock) {
    std::int64_t next_ns = kNever;
    for (Task& task : tasks) {
      for (std::size_t poll_class = 0; poll_class < kPollClasses && task.thread == id && !stopping; ++poll_class) {
        // A read that is nearly due rides along with this wake-up.
        const std::int64_t early = std::min(interval_of(task, poll_class, now) / 8, task.interval_ns[0] / 2);
        if (task.due_ns[poll_class] - early <= now) now = poll(task, poll_class, now, read, lock);
        next_ns = std::min(next_ns, task.due_ns[poll_class]);
      }
    }
    return next_ns;
  }

  void run(int id) {
    pin();
    std::vector<RawSample> read;
    std::unique_lock lock(mutex);
    while (!stopping) {
      std::int64_t now = clock.now_ns();
      const std::int64_t next_ns = tick(id, now, read, lock);
      if (next_ns > now && !stopping) sleep(now, next_ns, lock);
    }
    --threads_running;
    changed.notify_all();
  }

  /// A sleep that can be cut short costs an extra system call, which only a long one is worth.
  void sleep(std::int64_t now, std::int64_t until_ns, std::unique_lock<LightLock>& lock) {
    const std::int64_t left_ns = until_ns - now;
    if (left_ns > 6 * kMillisecond) {
      changed.wait_for(lock, std::chrono::nanoseconds(std::min(left_ns, 1000 * kMillisecond)));
      return;
    }
    lock.unlock();
    clock.sleep_until(until_ns);
    lock.lock();
  }

  [[nodiscard]] std::int64_t interval_of(const Task& task, std::size_t poll_class, std::int64_t now) const {
    const std::int64_t planned = task.interval_ns[poll_class];
    if (static_cast<PollClass>(poll_class) == PollClass::kFast) {
      if (now < lock_on_until_ns) return std::min(planned, std::max(kLockOnPollNs, task.shortest_ns));
      return in_edge ? std::min(planned, std::max({task.period_ns / 2, 20 * kMillisecond, task.shortest_ns}))
                     : std::max(planned, unhurried ? task.unhurried_ns : 0);
    }
    if (static_cast<PollClass>(poll_class) != PollClass::kSparse || !in_edge || task.settled) return planned;
    // Some counters lose energy with each read. Before the work that is harmless; after it, reads are rationed.
    return std::min(planned, edges == 1 ? kLockOnPollNs : std::max(task.period_ns / 6, kLockOnPollNs));
  }

  /// Returns the time after the read.
  std::int64_t poll(Task& task, std::size_t poll_class, std::int64_t before, std::vector<RawSample>& read,
                    std::unique_lock<LightLock>& lock) {
    task.reading_since_ns = before;
    const int edge = edges;
    lock.unlock();
    read.clear();
    task.source->read(static_cast<PollClass>(poll_class), read);
    const std::int64_t after = clock.now_ns();
    lock.lock();
    task.reading_since_ns = 0;
    for (const RawSample& sample : read) {
      samples.push_back(
          {sample.channel + task.first_channel, before + (after - before) / 2, sample.count, sample.age_ns});
      if (!task.news_ns.empty()) task.news_ns[sample.channel] = before - sample.age_ns;
    }
    if (static_cast<PollClass>(poll_class) == PollClass::kSparse && edge == edges && !read.empty())
      watch_counter(task, read.front().count);

    const std::int64_t interval = interval_of(task, poll_class, after);
    std::int64_t& due = task.due_ns[poll_class];
    // Sources of one interval stay on one beat, and so share their wake-ups.
    if (edge == edges) due = first_ns + interval * ((std::max(after, due) - first_ns) / interval + 1);
    task.slow_reads = after - before > kSlowReadNs                             ? task.slow_reads + 1
                      : static_cast<PollClass>(poll_class) == PollClass::kFast ? 0
                                                                               : task.slow_reads;
    if (task.slow_reads >= 3 && std::ranges::count(tasks, task.thread, &Task::thread) > 1) task.thread = start_thread();
    return after;
  }

  /// At first, one more read after an update shows whether the counter moves in ticks or all the time.
  void watch_counter(Task& task, std::int64_t count) const {
    if (count == RawSample::kFailed) return;
    const bool had_updated = task.updates > 0;
    if (task.last_count != RawSample::kFailed && count != task.last_count) ++task.updates;
    task.last_count = count;
    task.settled = task.settled || (edges == 1 ? had_updated : task.updates > 0);
  }

  void rescue_from_hung_reads() {
    const std::int64_t now = clock.now_ns();
    for (const Task& hung : tasks) {
      if (hung.reading_since_ns == 0 || now - hung.reading_since_ns < kHungReadNs) continue;
      int refuge = -1;
      for (Task& task : tasks) {
        if (&task == &hung || task.thread != hung.thread) continue;
        if (refuge < 0) refuge = start_thread();
        task.thread = refuge;
      }
    }
  }
};

double expected_period_s(const Channel& channel) {
  constexpr double kUsualPeriodS = 0.1;
  const auto& candidates = channel.model.candidates;
  // Stamped readings wait to be fetched.
  return channel.quantity == Quantity::kSampledPower || candidates.empty() || candidates.front().period_s <= 0
             ? kUsualPeriodS
             : candidates.front().period_s;
}

void plan_polls(Source& source, std::optional<double> rate_hz) {
  double fast_s = source.longest_wait_s;
  for (std::size_t i = 0; i < source.channels.size(); ++i) {
    if (source.poll_classes[i] != PollClass::kFast) continue;
    const double by_default = std::max(expected_period_s(source.channels[i]) / 5 * kOffBeat, kShortestDefaultPollS);
    fast_s = std::min(fast_s, std::max(rate_hz ? 1 / *rate_hz : by_default, source.shortest_wait_s));
  }
  for (std::size_t i = 0; i < source.channels.size(); ++i)
    source.channels[i].poll_s = source.poll_classes[i] == PollClass::kFast ? fast_s : 1;
}

double unhurried_poll_s(const Source& source, const std::vector<std::shared_ptr<Source>>& all) {
  const auto fast_s = [](const Source& one, bool counter) {
    for (std::size_t i = 0; i < one.channels.size(); ++i) {
      if (one.poll_classes[i] == PollClass::kFast && (!counter || one.channels[i].quantity == Quantity::kEnergy))
        return one.channels[i].poll_s;
    }
    return 0.0;
  };
  double beat_s = 0.02;
  for (const auto& other : all) {
    if (const double its_s = fast_s(*other, false); its_s > 0.015 && its_s < 0.025) beat_s = its_s;
  }
  return fast_s(source, true) > 0 ? std::min(beat_s, source.longest_wait_s) : 0;
}

Sampler::Sampler(const Discovery& discovery, bool lock_on, std::optional<int> core)
    : shared_(std::make_shared<Shared>(*discovery.clock)) {
  const std::int64_t now = shared_->clock.now_ns();
  int channels = 0;
  for (const auto& source : discovery.sources) {
    Task common{source, channels};
    common.shortest_ns = to_ns(source->shortest_wait_s);
    common.unhurried_ns = to_ns(unhurried_poll_s(*source, discovery.sources));
    if (source->timeout_s > 0) common.news_ns.resize(source->channels.size());
    std::map<PollClass, Task> by_lane;
    for (std::size_t i = 0; i < source->channels.size(); ++i, ++channels) {
      const PollClass its_class = source->poll_classes[i];
      const PollClass lane = !source->reads_apart              ? PollClass::kFast
                             : its_class == PollClass::kStatus ? PollClass::kSparse
                                                               : its_class;
      Task& task = by_lane.try_emplace(lane, common).first->second;
      const auto poll_class = static_cast<std::size_t>(its_class);
      task.lane = lane;
      task.interval_ns[poll_class] = std::min(task.interval_ns[poll_class], to_ns(source->channels[i].poll_s));
      task.due_ns[poll_class] = now + (its_class == PollClass::kSlowStatus ? task.interval_ns[poll_class] / 2 : 0);
      if (!is_status(source->channels[i].quantity))
        task.period_ns = std::min(task.period_ns, to_ns(expected_period_s(source->channels[i])));
    }
    for (auto& entry : by_lane) shared_->tasks.push_back(std::move(entry.second));
  }
  shared_->lock_on_until_ns = lock_on ? now + kLockOnForNs : 0;
  shared_->core = core;
  const auto tick = [self = shared_, read = std::vector<RawSample>()]() mutable {
    std::unique_lock lock(self->mutex);
    std::int64_t time_ns = self->clock.now_ns();
    return self->tick(0, time_ns, read, lock);
  };
  if (shared_->clock.drive(tick)) return;
  const std::lock_guard lock(shared_->mutex);
  std::map<PollClass, int> thread_of_lane;
  for (Task& task : shared_->tasks) {
    const bool shares = !task.source->is_slow;
    task.thread = shares && thread_of_lane.contains(task.lane) ? thread_of_lane[task.lane] : shared_->start_thread();
    if (shares) thread_of_lane[task.lane] = task.thread;
  }
  ++shared_->threads_running;
  std::thread([self = shared_] { self->watch(); }).detach();
}

Sampler::~Sampler() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  const bool all_ended =
      shared_->changed.wait_for(lock, std::chrono::milliseconds(200), [&] { return shared_->threads_running == 0; });
  // Drivers are shut down here, not by a thread that is still on its way out when the program ends.
  for (Task& task : shared_->tasks) {
    if (task.reading_since_ns == 0) task.source.reset();
  }
  if (!all_ended) threads_left_behind = true;
}

void Sampler::begin_edge() {
  const std::lock_guard lock(shared_->mutex);
  ++shared_->edges;
  shared_->in_edge = true;
  const std::int64_t now = shared_->edge_ns = shared_->clock.now_ns();
  for (Task& task : shared_->tasks) {
    for (std::int64_t& due : std::span(task.due_ns).first(static_cast<std::size_t>(PollClass::kSlowStatus)))
      due = due == kNever ? kNever : now;
    task.last_count = RawSample::kFailed;
    task.updates = 0;
    task.settled = false;
  }
  shared_->changed.notify_all();
}

void Sampler::end_edge() {
  const std::lock_guard lock(shared_->mutex);
  shared_->in_edge = false;
}

void Sampler::set_unhurried(bool unhurried) {
  const std::lock_guard lock(shared_->mutex);
  shared_->unhurried = unhurried;
}

void Sampler::set_counter_interval(double seconds) {
  constexpr auto kSparse = static_cast<std::size_t>(PollClass::kSparse);
  const std::lock_guard lock(shared_->mutex);
  for (Task& task : shared_->tasks) {
    if (task.due_ns[kSparse] == kNever) continue;
    task.interval_ns[kSparse] = to_ns(seconds);
    task.due_ns[kSparse] = shared_->clock.now_ns() + task.interval_ns[kSparse];
  }
  shared_->changed.notify_all();
}

bool Sampler::edge_is_settled(double waited_s) const {
  constexpr double kCounterPatienceS = 0.15;
  const std::lock_guard lock(shared_->mutex);
  return std::ranges::all_of(shared_->tasks, [&](const Task& task) {
    if (!task.source->is_waited_for() || waited_s > std::max(task.source->timeout_s, kCounterPatienceS)) return true;
    for (std::size_t i = 0; i < task.news_ns.size(); ++i) {
      if (task.source->poll_classes[i] == PollClass::kFast && task.news_ns[i] < shared_->edge_ns) return false;
    }
    return task.settled || task.due_ns[static_cast<std::size_t>(PollClass::kSparse)] == kNever;
  });
}

bool Sampler::has_left_threads_behind() { return threads_left_behind; }

std::vector<RawSample> Sampler::take() {
  const std::lock_guard lock(shared_->mutex);
  std::vector<RawSample> taken = shared_->samples;
  shared_->samples.clear();
  return taken;
}

}  // namespace truewatt
