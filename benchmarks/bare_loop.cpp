// Usage: bare-loop SECONDS
// Wakes a thousand times a second and does nothing: the least that any sampler can cost.
#include <cstdlib>
#include <ctime>

int main(int argc, char** argv) {
  constexpr long kSecond = 1'000'000'000;
  if (argc != 2) return 2;
  timespec next{};
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (long wakes = 1000 * std::atol(argv[1]); wakes > 0; --wakes) {
    next.tv_nsec += kSecond / 1000;
    next = {next.tv_sec + next.tv_nsec / kSecond, next.tv_nsec % kSecond};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, nullptr);
  }
}
