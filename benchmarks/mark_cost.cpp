// Prints the nanoseconds of a begin and end pair with changing names, the same with the names in one buffer, and those
// of two readings of the clock.
#include <algorithm>
#include <array>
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
    for (int i = 0; i < kPairs; ++i) work(i);
    least = std::min(
        least, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kPairs);
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
  }
  return least;
}

}  // namespace

int main() {
  using Name = std::array<char, 32>;
  std::array<Name, 64> names{};
  for (std::size_t i = 0; i < names.size(); ++i)
    std::snprintf(names.at(i).data(), sizeof(Name), "layer%zu.attention", i);
  const auto pair = [](const Name& name) {
    truewatt_begin(name.data());
    truewatt_end(name.data());
  };
  const double marks = nanoseconds_of([&](int i) { pair(names.at(i % names.size())); });
  Name buffer{};
  const double copied = nanoseconds_of([&](int i) { pair(buffer = names.at(i % names.size())); });
  const double clocks = nanoseconds_of([](int) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_gettime(CLOCK_MONOTONIC, &now);
  });
  std::printf("%f %f %f\n", marks, copied, clocks);
}
