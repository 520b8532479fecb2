// Prints the nanoseconds that a begin and end pair takes, and those of two readings of the clock.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>

#include "truewatt/truewatt.h"

namespace {

/// The best of several batches, with pauses in which a reader can empty the ring.
template <typename Work>
double nanoseconds_of(Work work) {
  constexpr int kPairs = 20000;
  double least = 1e9;
  for (int batch = 0; batch < 15; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kPairs; ++i) work();
    least = std::min(
        least, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kPairs);
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
  }
  return least;
}

}  // namespace

int main() {
  const double marks = nanoseconds_of([] {
    truewatt_begin("attention");
    truewatt_end("attention");
  });
  const double clocks = nanoseconds_of([] {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_gettime(CLOCK_MONOTONIC, &now);
  });
  std::printf("%f %f\n", marks, clocks);
}
