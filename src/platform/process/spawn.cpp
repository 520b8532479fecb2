#include "platform/process/spawn.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <thread>

#include "core/base/error.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "platform/process/caller.hpp"
#include "platform/processes.hpp"

namespace truewatt {
namespace {

pid_t spawn(std::vector<std::string> command, int output, const StopSignals& signals) {
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  if (const auto caller = Caller::behind_sudo()) {
    const pid_t forked = ::fork();
    if (forked < 0)
      throw Error(fmt::format("cannot start a process: {}", std::strerror(errno)), "check the limit on processes");
    if (forked > 0) return forked;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(output, stream);
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::sigprocmask(SIG_SETMASK, &signals.original_mask(), nullptr);
    caller->execute(argv.data());
    ::_exit(errno == ENOENT ? 127 : 126);
  }
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::posix_spawn_file_actions_adddup2(&files, output, stream);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &signals.original_mask());
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, argv.front(), &files, &attributes, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return process;
  throw Error(fmt::format("cannot run {}: {}", quote(command.front()), std::strerror(error)),
              "check its name and PATH; for a shell line, use: -- sh -c '...'");
}

/// Asks it and its descendants to end, and insists after two seconds.
void end_tree(pid_t process) {
  for (const pid_t member : process_tree(process)) ::kill(member, SIGTERM);
  for (int waits = 0; ::waitpid(process, nullptr, WNOHANG) == 0; ++waits) {
    if (waits == 200) {
      for (const pid_t member : process_tree(process)) ::kill(member, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

/// Returns how it failed, or nothing. Keeps the end of what `output` gives meanwhile.
std::string await(pid_t process, int output, std::string& last_output, const StopSignals& signals) {
  constexpr std::size_t kKept = 2000;
  int status = 0;
  for (bool ended = false; !ended;) {
    try {
      signals.wait(output, 1);
    } catch (const Stopped&) {
      end_tree(process);
      throw;
    }
    ended = ::waitpid(process, &status, WNOHANG) != 0;
    std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): a pipe holds this much
    const ssize_t size = output < 0 ? -1 : ::read(output, buffer.data(), buffer.size());
    if (size == 0) output = -1;
    if (size > 0) last_output.append(buffer.data(), static_cast<std::size_t>(size));
    if (last_output.size() > kKept) last_output.erase(0, last_output.size() - kKept);
  }
  signals.check();  // Ctrl-C reaches the command too, which is no failure of its own
  if (WIFSIGNALED(status))
    return fmt::format("was ended by signal {} (status {})", WTERMSIG(status), 128 + WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("ended with status {}", WEXITSTATUS(status));
}

}  // namespace

void run_quietly(const std::vector<std::string>& command, const StopSignals& signals) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error(fmt::format("cannot make a pipe: {}", std::strerror(errno)), "check the limit on open files");
  const Descriptor output(ends[0]);
  ::fcntl(output.get(), F_SETFL, O_NONBLOCK);
  const pid_t process = spawn(command, Descriptor(ends[1]).get(), signals);
  std::string last_output;
  std::string failure = await(process, output.get(), last_output, signals);
  if (failure.empty()) return;
  failure += trim(last_output).empty() ? ", and printed nothing" : "; its last output was:";
  for (const std::string& line : split(trim(last_output), '\n'))
    failure += line.empty() ? "" : "\n  | " + printable(line);
  throw Error(quote(join(mask_secrets(command), " ")) + " " + failure,
              "make it succeed, as the energy of failed work means nothing");
}

void run_shell_line(const std::string& line, const std::string& option, const StopSignals& signals) {
  std::string unused;
  const std::string failure = await(spawn({"/bin/sh", "-c", line}, STDERR_FILENO, signals), -1, unused, signals);
  if (!failure.empty())
    throw Error(fmt::format("{} {} {}", option, quote(mask_secrets(line)), failure), "see its output above");
}

}  // namespace truewatt
