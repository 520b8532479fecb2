#include "platform/process/orphans.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

#include "core/formats/host_list.hpp"
#include "platform/processes.hpp"

namespace truewatt {

Orphans::Orphans() : own_children_(own_children()) { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<pid_t> Orphans::living() const {
  std::vector<pid_t> orphans = own_children();
  std::erase_if(orphans, [&](pid_t process) {
    return std::ranges::count(own_children_, process) > 0 || ::waitpid(process, nullptr, WNOHANG) != 0;
  });
  return orphans;
}

void Orphans::reap() const { std::ignore = living(); }

std::string Orphans::names_of_living() const {
  constexpr int kLooks = 10;
  std::vector<pid_t> orphans = living();
  for (int look = 0; look < kLooks && !orphans.empty(); ++look, orphans = living())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::vector<std::string> names;
  for (const pid_t process : orphans) names.push_back(fmt::format("{} (pid {})", program_of(process), process));
  return names.empty() ? "" : describe_some(names);
}

std::optional<Warning> left_running(const std::string& names) {
  if (names.empty()) return std::nullopt;
  return Warning{WarningCode::kLeftRunning, "",
                 "the command ended and left " + names + " running, whose later work is not in the figures",
                 "make the command wait for its work, as with 'wait' at the end of a script"};
}

}  // namespace truewatt
