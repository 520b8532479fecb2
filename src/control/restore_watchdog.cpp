#include "control/restore_watchdog.hpp"
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>
#include "control/gpu_users.hpp"
#include "control/journal.hpp"
#include "platform/processes.hpp"

namespace truewatt {
namespace {

[[noreturn]] void guard(int lifeline) {
  // Under another name, so that killing truewatt by name spares it.
  ::prctl(PR_SET_NAME, "cap-guardian");
  std::memset(program_invocation_name, 0, read_small_file("/proc/self/cmdline").value_or("").size());
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGTTOU}) std::signal(signal, SIG_IGN);
  for (const int number : open_descriptors()) {
    if (number != lifeline && number != STDERR_FILENO) ::close(number);
  }
  char byte = 0;
  ::send(lifeline, &byte, 1, MSG_NOSIGNAL);
  ssize_t size = 0;
  do size = ::recv(lifeline, &byte, 1, 0);
  while (size < 0 && errno == EINTR);
  const Say say = [](const std::string& text) { std::fputs(("truewatt: " + text + "\n").c_str(), stderr); };
  // A dying process lets go of its locks a moment after its end of the lifeline.
  for (int tries = 0; size <= 0 && tries < 40; ++tries) {
    try {
      if (restore_abandoned(say).in_use == 0) break;
    } catch (const GpuInUse& busy) {
      // The command can outlive truewatt by days. Whoever reads our messages from a pipe must not wait for that.
      say(busy.what() + std::string("; it will be once the GPU is free"));
      ::dup2(Descriptor(::open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
      std::this_thread::sleep_for(std::chrono::seconds(1));
      tries = 0;
    } catch (const std::exception& error) {
      if (tries == 39) say(error.what());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  }
  ::_exit(0);
}

}  // namespace

RestoreWatchdog::RestoreWatchdog() {
  std::array<int, 2> ends{};
  const bool has_ends = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  if (has_ends) {
    lifeline_ = above_standard(ends[0]);
    const Descriptor theirs(ends[1]);
    // Forked twice, so that it is no descendant for a tree of processes to be killed with.
    const pid_t middle = ::fork();
    if (middle == 0) {
      if (::setsid() > 0 && ::fork() == 0) guard(theirs.get());
      ::_exit(0);
    }
    if (middle > 0) ::waitpid(middle, nullptr, 0);
  }
  if (char ready = 0; !has_ends || ::recv(lifeline_.get(), &ready, 1, 0) != 1)
    throw Error("cannot start the process that guards the settings, so none is changed",
                "check the limits on processes and open files");
}

void RestoreWatchdog::dismiss() { ::send(lifeline_.get(), "", 1, MSG_NOSIGNAL); }

}  // namespace truewatt
