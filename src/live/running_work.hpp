#pragma once

#include <optional>
#include <string>
#include <vector>

#include "live/setup.hpp"
#include "platform/http.hpp"

namespace truewatt {

struct FoundServer {
  pid_t process = 0;              ///< 0 if it cannot be seen
  std::optional<Warning> remote;  ///< if it is on another machine
};
FoundServer find_server_at(const Url& url);

/// Tells the sensors whose work it is, and returns the GPUs that the process and its descendants hold. If that leaves
/// it open which to count, it calls `warn`.
std::vector<std::string> follow_process(pid_t process, const Discovery& discovery, const LiveOptions& options,
                                        const std::function<void(Warning)>& warn);

/// The same before a recording starts. Unless the user has chosen, its total is then of those GPUs.
void choose_gpus_of(pid_t process, Discovery& discovery, LiveOptions& options);

/// Starts the clock of a recording whose work is going on already.
void join_work(Recorder& recorder);

}  // namespace truewatt
