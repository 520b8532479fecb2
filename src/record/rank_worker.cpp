#include "record/rank_worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "core/base/text.hpp"
#include "platform/process/orphans.hpp"

namespace truewatt {
namespace {

constexpr int kWorkerFailed = 125;

void send_text(const Descriptor& link, const std::string& text) {
  ::send(link.get(), text.c_str(), text.size() + 1, MSG_NOSIGNAL);
}

/// Nothing if the other process has ended.
std::optional<std::string> receive_text(const Descriptor& link) {
  std::array<char, 4096> text{};
  ssize_t size = 0;
  do size = ::recv(link.get(), text.data(), text.size() - 1, 0);
  while (size < 0 && errno == EINTR);
  return size > 0 ? std::optional<std::string>(text.data()) : std::nullopt;
}

int status_in(const std::optional<std::string>& text) {
  return static_cast<int>(parse_number(text.value_or("")).value_or(kWorkerFailed));
}

void silence(int descriptor) { ::dup2(Descriptor(::open("/dev/null", O_RDWR | O_CLOEXEC)).get(), descriptor); }

/// While no command runs, a signal that asks to stop is meant for the worker.
std::optional<std::string> await_worker(const Descriptor& link, pid_t worker) {
  for (pollfd news{link.get(), POLLIN}; ::poll(&news, 1, 50) <= 0;) {
    if (const int signal = Child::pending_stop()) ::kill(worker, signal);
  }
  return receive_text(link);
}

[[noreturn]] void stand_in_for(pid_t worker, Child& child, const Descriptor& link, const Descriptor& messages) {
  silence(STDIN_FILENO);
  std::thread relay([&] {
    std::array<char, 4096> text{};
    for (ssize_t size = 0; (size = ::read(messages.get(), text.data(), text.size())) > 0;)
      std::ignore = ::write(STDERR_FILENO, text.data(), size);
  });
  std::optional<std::string> told = await_worker(link, worker);
  if (told) {
    const Orphans orphans;
    send_text(link, "");
    told = await_worker(link, worker);
    if (told) {
      const Ending ending = child.wait();
      send_text(link, std::to_string(ending.status));
      send_text(link, std::to_string(ending.stop_signal));
      send_text(link, orphans.names_of_living());
      told = await_worker(link, worker);
    }
  }
  int status = status_in(told);
  if (int ending = 0; !told && ::waitpid(worker, &ending, 0) == worker && WIFEXITED(ending))
    status = WEXITSTATUS(ending);
  ::shutdown(messages.get(), SHUT_RD);
  relay.join();
  child.reap();
  ::_exit(status);
}

}  // namespace

RankWorker::RankWorker(Child& child, std::vector<int> inherited, const std::function<void()>& let_go)
    : inherited_(std::move(inherited)) {
  SocketPair link = socket_pair(SOCK_SEQPACKET);
  const SocketPair messages = socket_pair(SOCK_STREAM);
  const pid_t worker = fork_or_throw();
  if (worker > 0) {
    link.near = Descriptor();
    let_go();
    stand_in_for(worker, child, link.far, messages.far);
  }
  link_ = std::move(link.near);
  link.far = Descriptor();
  child.disown();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::setsid();  // launchers end a finished rank's process group
  // They also wait for its output to close, which the worker's own children would hold open.
  silence(STDIN_FILENO);
  ::dup2(messages.near.get(), STDERR_FILENO);
}

void RankWorker::expect_orphans() {
  send_text(link_, "");
  if (!receive_text(link_)) ::_exit(kWorkerFailed);
}

Ending RankWorker::wait() {
  send_text(link_, "");
  const Ending ending{status_in(receive_text(link_)), status_in(receive_text(link_))};
  Child::forget_signals();
  return ending;
}

std::string RankWorker::names_of_orphans() { return receive_text(link_).value_or(""); }

void RankWorker::end_rank(int status) {
  ::prctl(PR_SET_PDEATHSIG, 0);
  for (const int descriptor : inherited_) silence(descriptor);
  send_text(link_, std::to_string(status));
}

}  // namespace truewatt
