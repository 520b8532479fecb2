#include "platform/process/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/text.hpp"
#include "platform/process/caller.hpp"

namespace truewatt {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

sigset_t awaited_signals() {
  return set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGWINCH});
}

/// One that is ignored, as under nohup, does not.
bool asks_to_stop(int signal) {
  struct sigaction action {};
  ::sigaction(signal, nullptr, &action);
  return (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) &&
         action.sa_handler != SIG_IGN;
}

[[noreturn]] void fail_to_start() {
  throw Error(fmt::format("cannot start a process: {}", std::strerror(errno)),
              "check the limits on processes and open files");
}

/// Runs `body` in a new process with its end of a socket, and returns the other end.
template <typename Body>
Descriptor fork_with_socket(pid_t& process, Body body) {
  SocketPair ends = socket_pair(SOCK_SEQPACKET);
  process = fork_or_throw();
  if (process == 0) {
    ::close(ends.near.get());
    body(ends.far.get());
    ::_exit(127);
  }
  return std::move(ends.near);
}

bool receive(int socket, int& value) {
  ssize_t size = 0;
  do size = ::recv(socket, &value, sizeof value, 0);
  while (size < 0 && errno == EINTR);
  return size == sizeof value;
}

void send(int socket, int value) { ::send(socket, &value, sizeof value, MSG_NOSIGNAL); }

constexpr int kGo = 0;

/// Any word but kGo is the size of a NAME=VALUE that follows. False if the parent has given up.
bool await_start(int socket) {
  for (int size = kGo; receive(socket, size);) {
    if (size == kGo) return true;
    std::string setting(static_cast<std::size_t>(size), '\0');
    ssize_t got = 0;
    do got = ::recv(socket, setting.data(), setting.size(), 0);
    while (got < 0 && errno == EINTR);
    if (got != size) return false;
    const std::size_t equals = setting.find('=');
    ::setenv(setting.substr(0, equals).c_str(), setting.substr(equals + 1).c_str(), 1);
  }
  return false;
}

/// A signal does not say whether it went to the whole process group, where the command has it already. A bystander
/// in the group can tell. It takes another name, so that a signal aimed at truewatt by name does not reach it.
void witness_signals(int socket) {
  ::prctl(PR_SET_NAME, "signal-witness");
  std::memset(program_invocation_name, 0, read_small_file("/proc/self/cmdline").value_or("").size());
  for (int standard = 0; standard < 3; ++standard) {
    if (standard != socket) ::close(standard);
  }
  constexpr timespec kPatience{0, 20'000'000};  // for senders that go through the processes one by one
  for (int signal = 0; receive(socket, signal);) {
    const sigset_t wanted = set_of({signal});
    send(socket, ::sigtimedwait(&wanted, nullptr, &kPatience));
  }
}

}  // namespace

SocketPair socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start();
  return {above_standard(ends[0]), above_standard(ends[1])};
}

pid_t fork_or_throw() {
  const pid_t process = ::fork();
  if (process < 0) fail_to_start();
  return process;
}

Child::Child(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {
  const sigset_t awaited = awaited_signals();
  ::sigprocmask(SIG_BLOCK, &awaited, &original_mask_);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // if ignored, there would be no status to wait for
  to_witness_ = fork_with_socket(witness_, witness_signals);
  to_child_ = fork_with_socket(process_, [&](int socket) {
    if (!await_start(socket)) return;
    std::vector<char*> argv;
    for (std::string& argument : arguments_) argv.push_back(argument.data());
    argv.push_back(nullptr);
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    if (const auto caller = Caller::behind_sudo()) {
      caller->execute(argv.data());
    } else {
      ::execvp(argv.front(), argv.data());
    }
    send(socket, errno);
  });
  // A full disk or a closed pipe is an error to report, and no reason to die beside a running command.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

Child::~Child() { reap(); }

int Child::pending_stop() {
  sigset_t pending;
  ::sigpending(&pending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (sigismember(&pending, signal) == 1 && asks_to_stop(signal)) return signal;
  }
  return 0;
}

void Child::set_variable(const std::string& name, const std::string& value) {
  const std::string setting = name + "=" + value;
  send(to_child_.get(), static_cast<int>(setting.size()));
  ::send(to_child_.get(), setting.data(), setting.size(), MSG_NOSIGNAL);
}

void Child::start() {
  send(to_child_.get(), kGo);
  if (int error = 0; receive(to_child_.get(), error)) {
    throw ExecError(fmt::format("cannot run {}: {}", quote(arguments_.front()), std::strerror(error)),
                    error == ENOENT && ::access(arguments_.front().c_str(), F_OK) == 0
                        ? "name its interpreter, as in python train.py, or write ./ before it"
                    : error == ENOENT ? "check its name and PATH; for a shell line, use: truewatt run -- sh -c '...'"
                                      : "check that it is a program and may be executed",
                    error == ENOENT ? 127 : 126);
  }
  // Holding the command's input open would keep its writer from learning that it has stopped reading.
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (::fcntl(STDIN_FILENO, F_GETFD) == 0) ::dup2(nothing.get(), STDIN_FILENO);
}

void Child::pass_on(const siginfo_t& signal) const {
  if (signal.si_code <= 0 && signal.si_pid == process_) return;
  send(to_witness_.get(), signal.si_signo);
  int witnessed = 0;
  const bool went_to_group = receive(to_witness_.get(), witnessed) && witnessed == signal.si_signo;
  if (!went_to_group || ::getpgid(process_) != ::getpgrp()) ::kill(process_, signal.si_signo);
}

Ending Child::wait() {
  int stop_signal = 0;
  const sigset_t awaited = awaited_signals();
  while (true) {
    siginfo_t info{};
    ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_pid == process_)
      return {info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status,
              stop_signal != 0 ? stop_signal : pending_stop()};
    if (info.si_pid != 0) {  // one of the command's orphans, as a rule
      if (::waitpid(info.si_pid, nullptr, 0) == witness_) witness_ = -1;
      continue;
    }
    if (::sigwaitinfo(&awaited, &info) <= 0 || info.si_signo == SIGCHLD) continue;
    if (asks_to_stop(info.si_signo)) stop_signal = info.si_signo;
    pass_on(info);
  }
}

void Child::reap() {
  if (!std::exchange(is_ours_, false)) return;
  // With their sockets closed, both end by themselves if they have not.
  to_child_ = Descriptor();
  to_witness_ = Descriptor();
  ::waitpid(process_, nullptr, 0);
  if (witness_ > 0 && ::kill(witness_, SIGKILL) == 0) ::waitpid(witness_, nullptr, 0);
  forget_signals();
  ::sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void Child::disown() {
  is_ours_ = false;
  to_witness_ = Descriptor();
}

void Child::forget_signals() {
  const sigset_t awaited = awaited_signals();
  constexpr timespec kNoWait{};
  while (::sigtimedwait(&awaited, nullptr, &kNoWait) > 0) continue;
}

}  // namespace truewatt
