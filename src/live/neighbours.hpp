#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "live/census.hpp"
#include "record/recorder.hpp"

namespace truewatt {

/// Notes in a recording who used its devices, for the times at which someone else did. Others' names are not noted.
class Neighbours {
 public:
  /// Make it before the recorder's lead-in. `root` and its descendants are the measured work.
  Neighbours(const Discovery& discovery, Recorder& recorder, pid_t root);
  /// Must come before the recorder finishes.
  ~Neighbours();
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  /// Call after the recorder's function of this name.
  void work_starts();

 private:
  void take(const CensusCount& count);
  struct Acquaintance {
    Whose owner = Whose::kUnknown;
    bool is_stranger = false;  ///< it is known not to descend from the work
  };

  Acquaintance meet(pid_t process);
  void add(const std::string& device, const ProcessUse& use, double seconds);
  void write(std::int64_t end_ns);

  Recorder& recorder_;
  pid_t root_;
  double cpu_percent_before_ = 0;  // of others, before the work
  std::map<std::string, DeviceKind> kinds_;
  std::atomic<std::int64_t> zero_ns_ = 0;
  std::map<pid_t, Acquaintance> known_;  // remembered, since a process may be gone by its last count
  std::int64_t since_ns_ = now_ns();
  std::int64_t until_ns_ = 0;
  std::map<std::string, std::map<pid_t, ProcessActivity>> pending_;  // their `busy` is in seconds
  std::optional<Census> census_;
};

}  // namespace truewatt
