#include "platform/clock.hpp"

#include <cerrno>
#include <chrono>
#include <ctime>

namespace truewatt {

std::int64_t wall_now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::int64_t now_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

Clock& Clock::system() {
  static auto* const kClock = new Clock;  // threads that hang in a driver may use it after exit has begun
  return *kClock;
}

void Clock::sleep_until(std::int64_t time_ns) {
  const timespec until{time_ns / 1'000'000'000, time_ns % 1'000'000'000};
  while (::clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr) == EINTR) {
  }
}

}  // namespace truewatt
