#include "live/census.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/base/text.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"
#include "platform/quiet_threads.hpp"

namespace truewatt {
namespace {

double seconds_in(const std::string& ticks) {
  return parse_number(ticks).value_or(0) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

/// proc(5): the first line has the user, nice, system, idle, iowait, irq and softirq time of all CPUs.
double machine_busy_s() {
  std::string line;
  std::getline(std::ifstream(host_path("proc/stat")), line);
  const std::vector<std::string> fields = words_of(line);
  double seconds = 0;
  for (const std::size_t field : {1, 2, 3, 6, 7}) seconds += field < fields.size() ? seconds_in(fields[field]) : 0;
  return seconds;
}

}  // namespace

std::map<pid_t, double> cpu_times_of_all() {
  constexpr std::size_t kUserTime = 11;
  std::map<pid_t, double> times;
  for (const std::filesystem::path& folder : entries_of(host_path("proc"))) {
    const auto process = static_cast<pid_t>(parse_number(folder.filename().string()).value_or(0));
    const std::string stat = process > 0 ? text_in(folder / "stat") : "";
    const std::vector<std::string> fields = words_of(stat.substr(stat.rfind(')') + 1));
    if (fields.size() > kUserTime + 1)
      times[process] = seconds_in(fields[kUserTime]) + seconds_in(fields[kUserTime + 1]);
  }
  return times;
}

struct Census::Counter {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_due = false;
  bool is_stopping = false;
  bool has_ended = false;
  CpuTimes cpu_times;
  Listener listener;
  std::optional<double> machine_s;
  std::map<pid_t, double> times;

  std::vector<ProcessUse> cpu_users(double seconds) {
    const std::map<pid_t, double> before = std::exchange(times, cpu_times());
    const double now_s = machine_busy_s();
    const std::optional<double> earlier_s = std::exchange(machine_s, now_s);
    if (!earlier_s || seconds <= 0) return {};
    const double percent_per_s = 100 / seconds;
    double unlisted_s = now_s - *earlier_s;
    std::vector<ProcessUse> users;
    for (const auto& [process, time] : times) {
      const double used_s = time - (before.contains(process) ? before.at(process) : 0);
      if (used_s <= 0) continue;
      users.push_back({process, used_s * percent_per_s});
      unlisted_s -= used_s;
    }
    if (unlisted_s > 0) users.push_back({kUnlisted, unlisted_s * percent_per_s});
    return users;
  }

  void run(std::vector<std::shared_ptr<Source>> sources) {
    std::int64_t last_ns = now_ns();
    for (bool is_last = false;;) {
      const std::int64_t now = now_ns();
      CensusCount count{std::exchange(last_ns, now), now, {}};
      std::optional<std::vector<ProcessUse>> on_cpus;
      for (const auto& source : sources) {
        count.users[source->devices.front().id] = source->processes();
        for (const Device& device : source->devices) {
          if (device.kind != DeviceKind::kCpu) continue;
          if (!on_cpus) on_cpus = cpu_users(static_cast<double>(count.end_ns - count.start_ns) * 1e-9);
          count.users[device.id] = *on_cpus;
        }
      }
      std::unique_lock lock(mutex);
      if (listener) listener(std::move(count));
      if (is_last) break;
      changed.wait_for(lock, std::chrono::seconds(1), [&] { return is_stopping || is_due; });
      std::tie(is_last, is_due) = std::pair(is_stopping, false);
    }
    sources.clear();
    const std::lock_guard lock(mutex);
    has_ended = true;
    changed.notify_all();
  }
};

Census::Census(const Discovery& discovery, CpuTimes cpu_times, Listener listener)
    : counter_(std::make_shared<Counter>()) {
  counter_->cpu_times = std::move(cpu_times);
  counter_->listener = std::move(listener);
  const QuietThreads quiet;
  std::thread([counter = counter_, sources = discovery.sources]() mutable {
    counter->run(std::move(sources));
  }).detach();
}

Census::~Census() {
  std::unique_lock lock(counter_->mutex);
  counter_->is_stopping = true;
  counter_->changed.notify_all();
  counter_->changed.wait_for(lock, std::chrono::milliseconds(500), [&] { return counter_->has_ended; });
  counter_->listener = nullptr;
}

void Census::hurry() {
  const std::lock_guard lock(counter_->mutex);
  counter_->is_due = true;
  counter_->changed.notify_all();
}

}  // namespace truewatt
