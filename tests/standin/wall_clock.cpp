// Preloaded, it sets the wall clock STANDIN_AHEAD seconds ahead.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const char* const ahead = std::getenv("STANDIN_AHEAD");
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock != CLOCK_REALTIME || ahead == nullptr) return status;
  const long nanoseconds = time->tv_nsec + static_cast<long>(std::atof(ahead) * 1e9);
  *time = {time->tv_sec + nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  return status;
}
