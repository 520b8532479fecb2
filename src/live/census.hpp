#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "sensors/source.hpp"

namespace truewatt {

/// Who used each device between two moments. A CPU's processes are busy in percent of one core.
struct CensusCount {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::map<std::string, std::vector<ProcessUse>> users;
};

/// Counts the users of GPUs and CPU packages once a second. Drivers can hang, so it has a thread of its own.
class Census {
 public:
  static constexpr pid_t kUnlisted = 0;  ///< stands for the CPU time that no listed process explains

  /// Gives the seconds of CPU time that some processes have used so far.
  using CpuTimes = std::function<std::map<pid_t, double>()>;
  using Listener = std::function<void(CensusCount)>;

  /// `listener` is not called once this is gone. `cpu_times` may be, so it must own what it uses.
  Census(const Discovery& discovery, CpuTimes cpu_times, Listener listener);
  /// Takes a last count, unless a driver hangs.
  ~Census();
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;

  /// Takes the next count at once.
  void hurry();

 private:
  struct Counter;
  std::shared_ptr<Counter> counter_;
};

/// Of all processes on the measured host.
std::map<pid_t, double> cpu_times_of_all();

}  // namespace truewatt
