#include "platform/process/stop_signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "platform/clock.hpp"

namespace truewatt {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};

void drain_signals(const Descriptor& events) {
  for (signalfd_siginfo info{}; ::read(events.get(), &info, sizeof info) > 0;) continue;
}

}  // namespace

StopSignals::StopSignals(Clock& clock) : clock_(clock) {
  sigemptyset(&stops_);
  for (const int signal : kStopSignals) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&stops_, signal);  // as under nohup
  }
  sigset_t others;
  sigemptyset(&others);
  sigaddset(&others, SIGCHLD);
  std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &stops_, &original_mask_);
  child_events_ = Descriptor(::signalfd(-1, &others, SFD_CLOEXEC | SFD_NONBLOCK));
  stop_events_ = Descriptor(::signalfd(-1, &stops_, SFD_CLOEXEC | SFD_NONBLOCK));
  sigaddset(&others, SIGPIPE);
  sigaddset(&others, SIGXFSZ);
  ::sigprocmask(SIG_BLOCK, &others, nullptr);
}

int StopSignals::pending() const {
  sigset_t waiting;
  ::sigpending(&waiting);
  for (const int signal : kStopSignals) {
    if (sigismember(&waiting, signal) == 1 && sigismember(&stops_, signal) == 1) return signal;
  }
  return 0;
}

void StopSignals::check() const {
  if (const int signal = pending()) throw Stopped{signal};
}

void StopSignals::wait(int descriptor, double most_s) const {
  std::array<pollfd, 3> watched{{{stop_events_.get(), POLLIN}, {child_events_.get(), POLLIN}, {descriptor, POLLIN}}};
  const auto ns = static_cast<std::int64_t>(std::clamp(most_s, 0.0, 3600.0) * 1e9);
  const timespec patience{ns / 1'000'000'000, ns % 1'000'000'000};
  ::ppoll(watched.data(), watched.size(), &patience, nullptr);
  drain_signals(child_events_);
  check();
}

void StopSignals::sleep(double seconds) const {
  constexpr std::int64_t kLookEveryNs = 50'000'000;
  const std::int64_t until_ns = clock_.now_ns() + std::llround(seconds * 1e9);
  while (clock_.now_ns() < until_ns && pending() == 0)
    clock_.sleep_until(std::min(until_ns, clock_.now_ns() + kLookEveryNs));
  check();
}

void StopSignals::clear() const { drain_signals(stop_events_); }

}  // namespace truewatt
